//! One record as an Addon, less its requirements.

use serde_json::{Map, Value, json};

use super::setup::Setup;
use super::{HOME, remap, requires};
use crate::addon::LONGEST_RELEASE_NAME;
use crate::document::Kind;
use crate::import::text::url_without_login;
use crate::import::{Document, Field, Record};
use crate::values;

/// Where the repository that Helm 2 knew as `stable` is archived.
const STABLE: &str = "https://charts.helm.sh/stable";

pub(super) struct Draft<'a> {
    pub(super) record: &'a Record,
    pub(super) document: Document,
    pub(super) state: State,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum State {
    Off,
    /// The cluster has it, but Fitout has no source for it.
    Stranded,
    On,
}

impl<'a> Draft<'a> {
    pub(super) fn read(record: &'a Record, setup: &Setup) -> Option<Self> {
        let name = record.name()?;
        let mut document = Document::new(Kind::Addon, &name, record.place());
        document.labels = record.own_labels();
        document.set("provides", document.labels.get(requires::PROVIDES).map(|it| json!([it])));
        annotate(&mut document, record);
        place(&mut document, record);
        let (choice, spec) = (setup.choice(record), record.required("spec", "{chartReference: ...}")?);
        let (has_source, mut values) = match (spec.get("chartReference"), spec.get("kudoReference")) {
            (Some(chart), None) => (chart_source(&mut document, &chart, setup), values_at(&chart, "values")),
            (None, Some(kudo)) => (false, operator(&kudo)),
            _ => {
                spec.error("must have one of `chartReference` and `kudoReference`", "a record has one source");
                return None;
            }
        };
        values::merge(&mut values, choice.values);
        if let Some(pairs) = spec.get("chartReference.valuesRemap") {
            remap::apply(&pairs, setup.cluster_values.as_ref(), &mut values);
        }
        document.set("values", values);
        if !has_source {
            document.set("source", json!({"chart": {"path": format!("charts/{name}")}}));
        }
        let state = match (choice.enabled, has_source) {
            (false, _) => State::Off,
            (true, false) => State::Stranded,
            (true, true) => State::On,
        };
        document.set("enabled", (state != State::On).then_some(false));
        Some(Self { record, document, state })
    }
}

fn values_at(holder: &Field, key: &str) -> Map<String, Value> {
    holder.get(key).and_then(|it| it.values()).unwrap_or_default()
}

fn annotate(document: &mut Document, record: &Record) {
    for (key, field) in record.annotations() {
        match key.strip_suffix(".kubeaddons.mesosphere.io/upgrade-strategy") {
            Some(_) => field.note(
                "is not carried over: Fitout upgrades in place",
                "from a chart in its range, delete the add-on first, or set `onImmutableChange: Replace`",
            ),
            None => document.annotations.extend(field.text().map(|text| (key, text))),
        }
    }
}

fn place(document: &mut Document, record: &Record) {
    let own = record.get("metadata.namespace");
    document.set("namespace", HOME);
    document.copy("namespace", own.clone().filter(|_| record.kind() == "Addon"));
    document.copy("namespace", record.get("spec.namespace"));
    if let Some(own) = own.filter(|own| own.text().map(Value::from).as_ref() != document.spec.get("namespace")) {
        own.note("is not where the add-on is installed", "if it should be, change the Addon's `spec.namespace`");
    }
}

/// Whether the chart's repository is known.
fn chart_source(document: &mut Document, chart: &Field, setup: &Setup) -> bool {
    let (name, version) = (chart.required("chart", "traefik"), chart.required("version", "1.2.3"));
    let Some(written) = name.as_ref().and_then(Field::text) else { return false };
    let (alias, name) = written.rsplit_once('/').unwrap_or(("stable", &written));
    let login = "log in with `helm repo add`, or on a hub with `source.secretRef`";
    let own = chart.get("repo").and_then(|field| Some((url_without_login(&field, login)?, field)));
    match (own, setup.default_repo) {
        (Some((url, field)), _) => document.set_from("source.chart.repo", url, &field),
        (None, Some(url)) => document.set("source.chart.repo", url),
        (None, None) if alias == "stable" => {
            let what = format!("names no repository for `{written}`, which is taken from {STABLE}");
            chart.remark(what, "for another, pass --default-repo");
            document.set("source.chart.repo", STABLE);
        }
        (None, None) => {
            let what = format!("names no repository for `{written}`, so the add-on is disabled");
            chart.remark(what, "pass the URL to --default-repo");
            return false;
        }
    }
    document.set("source.chart.name", name);
    document.copy("source.chart.version", version);
    // The records' values name each other's Services by it.
    document.set("name", Some(format!("{}-{HOME}", document.name)).filter(|it| it.len() <= LONGEST_RELEASE_NAME));
    document.set("adopt", true);
    true
}

/// Its parameters, to keep for whatever replaces it.
fn operator(kudo: &Field) -> Map<String, Value> {
    let [package, version] = ["package", "version"].map(|key| kudo.peek(key).unwrap_or("?"));
    kudo.note(
        format!("is the KUDO operator `{package}` {version}, which Fitout cannot install, so the add-on is disabled"),
        "give it a chart or manifests as its `source`, and enable it; its parameters are in `values`",
    );
    values_at(kudo, "parameters")
}

//! Checking an add-on's values against its schemas, and placing what is wrong in the user's files.

use std::collections::BTreeSet;
use std::sync::Arc;

use fitout_core::diagnostic::{Diagnostic, Place};
use fitout_core::schema::{self, ChartSchemas, Fault, Helm, Origin, Schema, Violation};
use fitout_core::values;
use fitout_core::values_from::Layer;
use serde_json::{Map, Value};

use super::values::{Layers, Source};
use super::{Inputs, Job, RenderError, Workshop};

/// A violation, put to the user.
struct Finding {
    problem: Diagnostic,
    /// Whether it stands whatever `valuesFrom` may yet bring.
    is_certain: bool,
}

/// All that one check needs, so that it can run off the runtime's threads.
struct Check {
    addon: String,
    layers: Layers,
    /// For what no layer has set.
    fallback: Place,
    findings: Vec<Finding>,
}

/// The values for Helm, if they meet the catalog entry's schema and the chart's.
pub(super) async fn check(
    workshop: &Workshop,
    job: &Job,
    layers: Layers,
    chart: Option<(Arc<schema::Chart>, Helm)>,
    inputs: Inputs,
) -> Result<Map<String, Value>, RenderError> {
    let (entry, mut facts, mut globals) = (job.input.schema.clone(), job.facts(), job.input.config.chart_values());
    if entry.is_none() && chart.is_none() {
        return Ok(layers.with(&facts, &globals));
    }
    let mut check = Check::new(job, layers);
    let work = move || -> Result<_, Diagnostic> {
        entry.map_or(Ok(()), |entry| check.against_entry(&entry))?;
        let Some((chart, helm)) = chart else {
            return Ok((check.layers.with(&facts, &globals), check.findings, Vec::new()));
        };
        let mut schemas = ChartSchemas::new(&chart, helm)?;
        facts = schemas.allowed(facts, |facts| check.layers.with(facts, &Map::new()))?;
        globals = schemas.allowed(globals, |globals| check.layers.with(&facts, globals))?;
        let values = check.layers.with(&facts, &globals);
        check.add(schemas.check(&values)?, true);
        Ok((values, check.findings, schemas.notes()))
    };
    let (values, findings, notes) = workshop.compute(work).await?;
    notes.into_iter().for_each(|note| workshop.note_once(job.input.declared.addon.name(), note));
    conclude(findings, inputs).map(|()| values)
}

/// Places a component's own `violations`, together with those of its catalog entry's schema.
pub(super) async fn check_component(
    workshop: &Workshop,
    job: &Job,
    layers: Layers,
    violations: BTreeSet<Violation>,
    inputs: Inputs,
) -> Result<(), RenderError> {
    let (entry, mut check) = (job.input.schema.clone(), Check::new(job, layers));
    let work = move || {
        check.add(violations, true);
        entry.map_or(Ok(()), |entry| check.against_entry(&entry)).map(|()| check.findings)
    };
    conclude(workshop.compute(work).await?, inputs)
}

fn conclude(findings: Vec<Finding>, inputs: Inputs) -> Result<(), RenderError> {
    if inputs == Inputs::Whole || findings.iter().any(|finding| finding.is_certain) {
        return refuse(findings, inputs);
    }
    let Some(Finding { problem: first, .. }) = findings.first() else { return Ok(()) };
    let messages: Vec<_> = findings.iter().map(|finding| finding.problem.message.as_str()).collect();
    Err(RenderError::Premature(Diagnostic { message: messages.join("; "), ..first.clone() }))
}

/// For a source that uses no values. Its `valuesFrom` is never read.
pub(super) async fn check_unused(workshop: &Workshop, job: &Job, layers: Layers) -> Result<(), RenderError> {
    let (Some(entry), mut check) = (job.input.schema.clone(), Check::new(job, layers)) else { return Ok(()) };
    let findings = workshop.compute(move || check.against_entry(&entry).map(|()| check.findings)).await?;
    refuse(findings, if job.input.declared.addon.spec.values_from.is_empty() { Inputs::Whole } else { Inputs::Unknown })
}

fn refuse(findings: Vec<Finding>, inputs: Inputs) -> Result<(), RenderError> {
    let standing = findings.into_iter().filter(|finding| finding.is_certain || inputs == Inputs::Whole);
    let problems: BTreeSet<_> = standing.map(|finding| finding.problem).collect();
    if problems.is_empty() { Ok(()) } else { Err(RenderError::Invalid(problems.into_iter().collect())) }
}

impl Check {
    fn new(job: &Job, layers: Layers) -> Self {
        let declared = &job.input.declared;
        let (addon, fallback) = (declared.addon.name().to_string(), declared.place("spec.values"));
        Self { addon, layers, fallback, findings: Vec::new() }
    }

    fn against_entry(&mut self, entry: &values::Layer) -> Result<(), Diagnostic> {
        let schema = Schema::of_entry(&entry.values.clone().into());
        let violations = schema.and_then(|schema| schema.check(&self.layers.given().into())).map_err(|flaw| {
            let place = entry.place(&flaw.path.segments()).map_or_else(|| self.fallback.clone(), |(_, place)| place);
            flaw.diagnostic(&format!("the `configurationSchema` of {}", self.addon), place)
        })?;
        self.add(violations, false);
        Ok(())
    }

    fn add(&mut self, violations: BTreeSet<Violation>, with_defaults: bool) {
        if violations.is_empty() {
            return;
        }
        let layers = self.layers.all.iter().filter(|it| with_defaults || !matches!(it.from, Source::Entry(_)));
        let layers: Vec<_> = layers.map(|given| (given, alone(&given.layer))).collect();
        let origins: Vec<_> = layers
            .iter()
            .map(|(given, values)| Origin { values, is_single: matches!(given.layer, Layer::Set(..)) })
            .collect();
        for Violation { path, problem, hint, fault } in violations {
            let trace = schema::trace(&origins, &path);
            let place = trace.as_ref().and_then(|trace| match &layers[trace.layer].0.from {
                Source::Entry(written) | Source::User(written) => Some(written.place(&trace.path.segments())?.1),
                Source::Cluster(place) => Some(place.clone()),
            });
            let given = trace.filter(|trace| trace.is_exact).map(|trace| trace.layer);
            let advice = match (fault, given) {
                (Fault::Missing, Some(_)) => "this null removes it; give it a value, or leave the key out",
                (Fault::Missing, None) => "add it to the values",
                (_, None) if !path.steps().is_empty() => "that is the chart's default; set it in the values",
                _ => "correct the values",
            };
            let subject =
                if path.steps().is_empty() { "the map of values".into() } else { format!("the value `{path}`") };
            let problem = Diagnostic::new(format!("{subject} of {} {problem}", self.addon))
                .at(place.unwrap_or_else(|| self.fallback.clone()))
                .hint(hint.filter(|_| given.is_some() || fault != Fault::Wrong).unwrap_or_else(|| advice.to_owned()));
            // A wrong value in an earlier layer may be there for `valuesFrom` to replace.
            let is_certain = given.is_some_and(|layer| {
                fault == Fault::UnknownKey || fault == Fault::Wrong && layers[layer].0.is_after_cluster
            });
            self.findings.push(Finding { problem, is_certain });
        }
    }
}

fn alone(layer: &Layer) -> Map<String, Value> {
    let mut values = Map::new();
    layer.clone().add_to(&mut values);
    values
}

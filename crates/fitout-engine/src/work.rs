//! One add-on on one cluster with nothing left open: what a hub stores as a revision.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use fitout_core::addon::{API_VERSION, Addon, is_dns_label};
use fitout_core::component::Component;
use fitout_core::config::Config;
use fitout_core::config::images::Image;
use fitout_core::diagnostic::{Cause, Diagnostic};
use fitout_core::digest::Digest;
use fitout_core::document::{self, Declared};
use fitout_core::fleet::{AGENT, AGENT_IMAGE_KEY};
use fitout_core::hosting::Host;
use fitout_core::patch::{self, Body};
use fitout_core::source::Content;
use fitout_core::values::Layer;
use fitout_core::values_from::ValuesFrom;
use fitout_core::yaml;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::load::{Input, Sealed, SecretData, Stored, ValuesLayer, label, read_file};

const FORMAT: u32 = 1;

/// It holds secret values.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Work {
    format: u32,
    pub addon: Addon,
    values: Vec<Values>,
    config: Config,
    schema: Option<Map<String, Value>>,
    /// Of its source, if that was pinned.
    digest: Option<String>,
    /// The objects that `valuesFrom` names on the hub, by [`ValuesFrom::hub_key`], cut down to its keys.
    hub_values: BTreeMap<String, Value>,
    /// Values that `fitout push` decrypted.
    pub secrets: BTreeSet<String>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Values {
    Entry(Map<String, Value>),
    User(Map<String, Value>),
    FromCluster,
}

impl Work {
    /// `base` is the folder that the Addon's own files are in.
    pub fn of(input: &Input, base: &Path) -> Result<Self, Diagnostic> {
        let encrypted =
            || Diagnostic::new("a hub does not decrypt files").hint("send the Addon with `fitout push`, which does");
        let layer = |layer: &ValuesLayer| match layer {
            ValuesLayer::Entry(plain) => Ok(Values::Entry(plain.values.clone())),
            ValuesLayer::User(Stored::Plain(plain)) => Ok(Values::User(plain.values.clone())),
            ValuesLayer::User(Stored::Encrypted(_)) => Err(encrypted()),
            ValuesLayer::FromCluster => Ok(Values::FromCluster),
        };
        let mut addon = input.declared.addon.clone();
        let spec = &mut addon.spec;
        for (written, stored) in spec.patches.iter_mut().zip(&input.patches) {
            match (&written.body, stored) {
                (_, Stored::Encrypted(_)) => return Err(encrypted()),
                (Body::Path(path), _) => written.body = Body::Patch(as_text(&base.join(path))?.into()),
                (Body::Patch(_), _) => {}
            }
        }
        let source = spec.source.local_path().cloned();
        spec.files.retain(|path, _| source.as_deref() == Some(Path::new(path)));
        (spec.values_files, spec.values) = Default::default();
        Ok(Self {
            format: FORMAT,
            addon,
            values: input.values.iter().map(layer).collect::<Result<_, _>>()?,
            config: input.config.clone(),
            schema: input.schema.as_ref().map(|schema| schema.values.clone()),
            digest: input.pinned_digest.clone(),
            hub_values: BTreeMap::new(),
            secrets: BTreeSet::new(),
        })
    }

    /// Gives the agent's own add-on the hub's image, beneath all its values. Any other stays as it is.
    pub fn offer_agent_image(&mut self, image: Option<&Image>) -> Result<(), Diagnostic> {
        match image {
            _ if self.addon.name().as_str() != AGENT => {}
            Some(image) => {
                let global = json!({"imageOverrides": {AGENT_IMAGE_KEY: image}});
                self.values.insert(0, Values::Entry(Map::from_iter([("global".to_owned(), global)])));
            }
            None if self.addon.spec.source.content == Content::Component(Component::Agent) => {
                let hint = "run the hub with --agent-image, or create an image manifest in its namespace";
                return Err(Diagnostic::new("the hub has no image for its agents").hint(hint));
            }
            None => {}
        }
        Ok(())
    }

    pub fn wanted_from_hub(&self) -> impl Iterator<Item = &ValuesFrom> {
        self.addon.spec.values_from.iter().filter(|from| from.is_on_hub())
    }

    /// Takes the one key that `from` names out of the `live` object on the hub.
    pub fn keep_hub_value(&mut self, from: &ValuesFrom, live: Option<&Value>) -> Result<(), Diagnostic> {
        match ["data", "binaryData"].into_iter().find_map(|field| Some((field, live?[field].get(from.key())?))) {
            Some((field, value)) => {
                self.hub_values.entry(from.hub_key()).or_default()[field][from.key()] = value.clone()
            }
            None if from.optional => {}
            None => {
                let lack = live.map_or("does not exist".to_owned(), |_| format!("has no key `{}`", from.key()));
                let problem = Diagnostic::new(format!("the {:?} {} on the hub {lack}", from.kind, from.name))
                    .because(Cause::Dependency);
                return Err(problem.hint("create it beside the Addon, or set `optional: true`"));
            }
        }
        Ok(())
    }

    /// The archive that holds its source, if that is a local one. Neither can name a place on the hub's disk.
    pub fn archive(&self) -> Option<(&str, &Digest)> {
        let (path, digest) = self.addon.spec.files.first_key_value()?;
        (fitout_core::paths::is_plain(path) && digest.as_str().parse::<Digest>().is_ok()).then_some((path, digest))
    }

    /// Checks it as strictly as a file, since a tenant can write one by hand. Its archive lies in `root`.
    pub fn open(self, cluster: &str, root: PathBuf, login: Option<SecretData>) -> Result<Input, Vec<Diagnostic>> {
        if self.format > FORMAT {
            return Err(vec![Diagnostic::new("a newer hub wrote this revision").hint("upgrade this one")]);
        }
        let title = format!("Addon {}", self.addon.name());
        let written = json!({"apiVersion": API_VERSION, "kind": "Addon", "metadata": self.addon.metadata, "spec": self.addon.spec});
        let mut contents = document::read(&title, written.to_string().as_bytes());
        if let Some(config) = self.config.for_objects() {
            let metadata = json!({"name": "default"});
            let written =
                json!({"apiVersion": API_VERSION, "kind": "DeploymentConfig", "metadata": metadata, "spec": config});
            contents.problems.extend(document::read(&title, written.to_string().as_bytes()).problems);
        }
        let is_named = |host: &Host| is_dns_label(&host.namespace);
        let checked = contents.addons.pop().and_then(|template| template.literal);
        let Some(checked) =
            checked.filter(|_| contents.problems.is_empty() && self.addon.setting.host.iter().all(is_named))
        else {
            contents.problems.push(Diagnostic::new("the revision is not valid"));
            return Err(contents.problems);
        };
        let source = &checked.spec.source;
        if let Some(path) = source.local_path().filter(|_| self.archive().is_none()) {
            let message = format!("`{}` was not sent with the Addon, and the hub's disk is not read", path.display());
            return Err(vec![Diagnostic::new(message).hint("send local files with `fitout push`")]);
        }
        let read = |patch: &patch::Patch| match &patch.body {
            Body::Patch(inline) => patch::read_inline(inline, patch.target.as_ref()).map(Stored::Plain),
            Body::Path(_) => Err(Diagnostic::new("a revision names no patch file")),
        };
        let patches =
            checked.spec.patches.iter().map(read).collect::<Result<_, _>>().map_err(|problem| vec![problem])?;
        let layer = |values| match values {
            Values::Entry(values) => ValuesLayer::Entry(Layer::of(values)),
            Values::User(values) => ValuesLayer::User(Stored::Plain(Layer::of(values))),
            Values::FromCluster => ValuesLayer::FromCluster,
        };
        Ok(Input {
            declared: Declared::unplaced(
                Addon { origin: self.addon.origin, setting: self.addon.setting, ..checked },
                &title,
            ),
            cluster: Some(cluster.to_owned()),
            base: root.clone(),
            values: self.values.into_iter().map(layer).collect(),
            patches,
            config: self.config,
            schema: self.schema.map(Layer::of),
            entry: None,
            newer_version: None,
            pinned_digest: self.digest,
            is_updated: false,
            fetched: None,
            sealed: Some(Sealed { root, login, hub_values: self.hub_values, secrets: self.secrets }),
        })
    }
}

fn as_text(path: &Path) -> Result<String, Diagnostic> {
    let bytes = read_file(path)?;
    yaml::read(&label(path), &bytes).map(|document| Ok(format!("---\n{}\n", document?.value))).collect()
}

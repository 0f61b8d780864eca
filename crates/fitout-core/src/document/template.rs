//! An Addon as it was written, and what it comes to on one site.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::variables::{self, Scope};
use super::{Written, addon, embedded, field, site as readers};
use crate::addon::{Addon, AddonName};
use crate::catalog::Request;
use crate::config::Config;
use crate::diagnostic::{Diagnostic, Place};
use crate::fleet::{AGENT, KLUSTERLET_CONFIG, Rollout};
use crate::hosting::Setting;
use crate::limits;
use crate::lock::AddonPins;
use crate::selector::Selector;
use crate::site::{Override, Site, Vars, other_names};
use crate::source::{Chart, Content};
use crate::values::{self, Layer};
use crate::yaml::{Entry, Node, Position, Shape};

/// An Addon with no error but those that its variables may bring.
#[derive(Clone, Debug)]
pub struct Template {
    pub name: AddonName,
    /// What it says, unless a field cannot be read before its variables are known.
    pub literal: Option<Addon>,
    pub written: Written,
    has_variables: bool,
}

/// An add-on for one site, and where each of its fields was written.
#[derive(Clone, Debug)]
pub struct Declared {
    pub addon: Addon,
    written: Written,
    /// Fields that came from an override or a catalog entry.
    moved: BTreeMap<String, Place>,
}

/// How an Addon says which clusters it is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    None,
    Name,
    Selector,
}

/// What an Addon tells a hub, whatever its variables are.
#[derive(Clone, Debug, Default)]
pub struct Controls {
    pub rollout: Option<Rollout>,
    pub prunes: bool,
    pub is_suspended: bool,
    pub takes_over: bool,
    pub pins: AddonPins,
}

pub enum Binding {
    Wanted(Box<Bound>),
    Absent(Absence),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    Disabled,
    /// It is meant for other clusters.
    Unselected,
}

pub struct Bound {
    pub declared: Declared,
    pub config: Config,
    /// In the order in which they are merged.
    pub values: Vec<Values>,
}

/// One layer of an add-on's values.
pub enum Values {
    File(PathBuf, Place),
    /// All of `valuesFrom`.
    FromCluster,
    Inline(Layer),
}

impl Declared {
    /// For an add-on that is in no file. Every place is just `title`.
    pub fn unplaced(addon: Addon, title: &str) -> Self {
        let written = Written::new(&title.into(), &Node { at: Position::START, shape: Shape::Map([].into()) });
        Self {
            addon,
            written,
            moved: ["", "metadata", "spec"].map(|path| (path.to_owned(), Place::file(title))).into(),
        }
    }

    /// Where a field such as `spec.requires.2` is, or else its nearest ancestor. `""` is the document.
    pub fn place(&self, path: &str) -> Place {
        let mut ancestors = std::iter::successors(Some(path), |path| Some(path.rsplit_once('.')?.0));
        ancestors.find_map(|path| self.moved.get(path)).cloned().unwrap_or_else(|| self.written.place(path))
    }

    pub(crate) fn move_field(&mut self, path: String, to: Place) {
        self.moved.insert(path, to);
    }
}

impl Template {
    pub(super) fn read(written: Written) -> Result<Self, Vec<Diagnostic>> {
        let mut open = std::collections::BTreeSet::new();
        let node = variables::rewrite(&written.node, &mut |text, at| {
            open.insert(Some(at.in_file(&written.file)));
            text.to_owned()
        });
        let literal = match field::read(&written.file, &node, addon::addon) {
            Ok(addon) => Some(addon),
            Err(mut problems) => {
                problems.retain(|problem| !open.contains(&problem.place));
                if !problems.is_empty() {
                    return Err(problems);
                }
                None
            }
        };
        let name = written.get("metadata.name").and_then(|name| name.node.text()?.parse().ok());
        Ok(Self { name: name.ok_or_else(Vec::new)?, literal, has_variables: !open.is_empty(), written })
    }

    pub fn bind(&self, site: Site) -> Result<Binding, Vec<Diagnostic>> {
        let needs_no_agent = self.is_agent() && site.cluster.is_some_and(|cluster| cluster.spec.agent.is_none());
        if !self.is_for(site).map_err(|problem| vec![problem])? || needs_no_agent {
            return Ok(Binding::Absent(Absence::Unselected));
        }
        let overrides = self.matching_overrides(site);
        let switches = overrides.iter().map(|index| format!("spec.clusters.overrides.{index}.enabled"));
        let mut switches = std::iter::once("spec.enabled".to_owned()).chain(switches);
        if switches
            .by_ref()
            .filter_map(|path| self.written.get(&path))
            .last()
            .is_some_and(|it| it.node.to_value() == false)
        {
            return Ok(Binding::Absent(Absence::Disabled));
        }
        let config = self.config(site)?;
        let (mut addon, written) = match &self.literal {
            Some(addon) if !self.has_variables => (addon.clone(), self.written.clone()),
            _ => {
                let node =
                    self.expand(&without_other_overrides(&self.written.node, &[], &overrides), site, &config.vars)?;
                (field::read(&self.written.file, &node, addon::addon)?, Written::new(&self.written.file, &node))
            }
        };
        addon.setting = Setting::of(site, addon.spec.hosted != Some(false)).map_err(|problem| vec![problem])?;
        let mut bound = Bound::new(Declared { addon, written, moved: BTreeMap::new() }, config);
        let all = bound.declared.addon.spec.clusters.take().unwrap_or_default().overrides;
        for (index, override_) in all.into_iter().enumerate().filter(|(index, _)| overrides.contains(index)) {
            bound.apply(override_, &format!("spec.clusters.overrides.{index}")).map_err(|problem| vec![problem])?;
        }
        Ok(Binding::Wanted(Box::new(bound)))
    }

    pub fn controls(&self) -> Controls {
        fn read<T>(template: &Template, path: &str, reader: fn(&field::Field) -> Option<T>) -> Option<T> {
            field::read(&template.written.file, &template.written.get(path)?.node, reader).ok()
        }
        let is_set = |path| read(self, path, field::boolean) == Some(true);
        Controls {
            rollout: read(self, "spec.clusters.rollout", readers::rollout),
            prunes: is_set("spec.clusters.prune"),
            is_suspended: is_set("spec.suspend"),
            takes_over: is_set("spec.takeOver"),
            pins: read(self, "spec.pins", super::lock::addon_pins).unwrap_or_default(),
        }
    }

    pub fn placement(&self) -> Placement {
        let has = |path| self.written.get(path).is_some();
        match () {
            () if has("spec.clusters") => Placement::Selector,
            () if has("spec.clusterName") || has("spec.clusterRef") => Placement::Name,
            () => Placement::None,
        }
    }

    pub fn uses_catalog(&self) -> bool {
        self.written.get("spec.source.catalog").is_some()
    }

    /// Whether what is fetched may differ with the cluster's version.
    pub fn source_depends_on_cluster(&self) -> bool {
        let names_version = |source: Written| source.node.to_value().to_string().contains("${cluster.version}");
        self.uses_catalog() || self.written.get("spec.source").is_some_and(names_version)
    }

    /// Each selector, with its place.
    pub fn selectors(&self) -> impl Iterator<Item = (Selector, Place)> {
        let overrides = (0..self.override_count()).map(|index| format!("spec.clusters.overrides.{index}.selector"));
        let paths = std::iter::once("spec.clusters.selector".to_owned()).chain(overrides);
        paths.filter_map(|path| Some((self.selector(&path)?, self.written.place(&path))))
    }

    fn selector(&self, path: &str) -> Option<Selector> {
        field::read(&self.written.file, &self.written.get(path)?.node, readers::selector).ok()
    }

    fn override_count(&self) -> usize {
        self.written.get("spec.clusters.overrides").and_then(|it| Some(it.node.items()?.len())).unwrap_or_default()
    }

    fn is_for(&self, site: Site) -> Result<bool, Diagnostic> {
        let named = self.written.get("spec.clusterName").or_else(|| self.written.get("spec.clusterRef.from.name"));
        let Some(cluster) = site.cluster else {
            let is_off = self.written.get("spec.enabled").is_some_and(|it| it.node.to_value() == false);
            let place = self.selectors().next().map(|(_, place)| place).or(named.map(|it| it.here()));
            return match place.filter(|_| !is_off || self.override_count() > 0) {
                None => Ok(true),
                Some(place) => {
                    Err(Diagnostic::new(format!("{} depends on the cluster, and none is picked", self.name))
                        .at(place)
                        .hint(site.pick_one()))
                }
            };
        };
        match named.as_ref().and_then(|it| it.node.text()) {
            Some(name) if site.clusters.contains_key(name) => Ok(name == cluster.name),
            Some(name) => Err(Diagnostic::new(format!("there is no Cluster named `{name}`"))
                .at(named.as_ref().map(Written::here))
                .hint(other_names(name, site.clusters.keys(), ""))),
            None => Ok(self.selector("spec.clusters.selector").is_none_or(|it| cluster.is_selected_by(&it))),
        }
    }

    fn matching_overrides(&self, site: Site) -> Vec<usize> {
        let matches = |index: &usize| {
            let selector = self.selector(&format!("spec.clusters.overrides.{index}.selector"));
            selector.zip(site.cluster).is_some_and(|(selector, cluster)| cluster.is_selected_by(&selector))
        };
        (0..self.override_count()).filter(matches).collect()
    }

    fn is_agent(&self) -> bool {
        self.name.as_str() == AGENT
    }

    /// For the agent, the one that its Cluster names for it lies on top.
    fn config(&self, site: Site) -> Result<Config, Vec<Diagnostic>> {
        let own = self.own_config(site)?;
        let named =
            site.cluster.filter(|_| self.is_agent()).and_then(|it| Some((it, it.annotation(KLUSTERLET_CONFIG)?)));
        let Some((cluster, name)) = named.filter(|(_, name)| !name.is_empty()) else { return Ok(own) };
        site.configs.get(name).map(|config| config.spec.clone().over(&own)).ok_or_else(|| {
            let problem = Diagnostic::new(format!(
                "the Cluster {} names the DeploymentConfig `{name}` for its agent, and there is none",
                cluster.name
            ));
            let hint = other_names(name, site.configs.keys(), "add a document of `kind: DeploymentConfig`");
            vec![problem.at(cluster.annotation_place(KLUSTERLET_CONFIG)).hint(hint)]
        })
    }

    fn own_config(&self, site: Site) -> Result<Config, Vec<Diagnostic>> {
        let shared = site.config(None);
        let Some(reference) = self.written.get("spec.configRef") else { return Ok(shared) };
        let expanded = self.expand(&reference.node, site, &shared.vars)?;
        let name = expanded.text().unwrap_or_default();
        if site.configs.contains_key(name) {
            return Ok(site.config(Some(name)));
        }
        let hint = other_names(name, site.configs.keys(), "add a document of `kind: DeploymentConfig` to the files");
        Err(vec![
            Diagnostic::new(format!("there is no DeploymentConfig named `{name}`")).at(reference.here()).hint(hint),
        ])
    }

    fn expand(&self, node: &Node, site: Site, defaults: &Vars) -> Result<Node, Vec<Diagnostic>> {
        let (mut scope, mut problems) = (Scope { site, defaults, room: limits::VARIABLE_BYTES }, Vec::new());
        let node = variables::rewrite(node, &mut |text, at| {
            let mut found = Vec::new();
            let text = scope.expand(text, &mut found);
            problems.extend(found.into_iter().map(|problem| problem.at(at.in_file(&self.written.file))));
            text
        });
        problems.dedup();
        if problems.is_empty() { Ok(node) } else { Err(problems) }
    }
}

/// Leaves only the selector of each override that is not `kept`: its variables need not exist here.
fn without_other_overrides(node: &Node, path: &[&str], kept: &[usize]) -> Node {
    const PATH: [&str; 3] = ["spec", "clusters", "overrides"];
    let shape = match (&node.shape, PATH.get(path.len())) {
        (Shape::Map(entries), Some(step)) => {
            let descend = |entry: &Entry| match &*entry.key.text == *step {
                true => {
                    Entry { value: without_other_overrides(&entry.value, &PATH[..=path.len()], kept), ..entry.clone() }
                }
                false => entry.clone(),
            };
            Shape::Map(entries.iter().map(descend).collect())
        }
        (Shape::List(items), None) => {
            let bare = |item: &Node| Node {
                at: item.at,
                shape: Shape::Map(item.entry("selector").into_iter().cloned().collect()),
            };
            let items = items.iter().enumerate();
            Shape::List(
                items.map(|(index, item)| if kept.contains(&index) { item.clone() } else { bare(item) }).collect(),
            )
        }
        (shape, _) => shape.clone(),
    };
    Node { at: node.at, shape }
}

impl Bound {
    fn new(mut declared: Declared, config: Config) -> Self {
        // What has picked the add-on for this site must not make a revision of it when it changes.
        let spec = &mut declared.addon.spec;
        (spec.cluster_name, spec.cluster_ref, spec.enabled, spec.deletion_policy, spec.pins) = Default::default();
        (spec.suspend, spec.take_over) = (false, false);
        let files = declared.addon.spec.values_files.clone();
        let mut bound = Self { declared, config, values: Vec::new() };
        bound.add_files(&files, "spec");
        bound.values.push(Values::FromCluster);
        bound.add_inline("spec.values");
        bound.add_inline("spec.configurationValues");
        bound
    }

    fn add_files(&mut self, files: &[PathBuf], holder: &str) {
        let place = |index| self.declared.place(&format!("{holder}.valuesFiles.{index}"));
        self.values.extend(files.iter().enumerate().map(|(index, file)| Values::File(file.clone(), place(index))));
    }

    fn add_inline(&mut self, path: &str) {
        let layer = self.declared.written.get(path).map(embedded::unpacked).map(Layer::written);
        self.values.extend(layer.map(Values::Inline));
    }

    fn apply(&mut self, override_: Override, path: &str) -> Result<(), Diagnostic> {
        let Override { version, values_files, values, patches, .. } = override_;
        self.add_files(&values_files, path);
        self.add_inline(&format!("{path}.values"));
        let declared = &mut self.declared;
        for (index, patch) in patches.into_iter().enumerate() {
            let place = declared.place(&format!("{path}.patches.{index}"));
            declared.move_field(format!("spec.patches.{}", declared.addon.spec.patches.len()), place);
            declared.addon.spec.patches.push(patch);
        }
        declared.addon.spec.values_files.extend(values_files);
        values::merge(&mut declared.addon.spec.values, values);
        let Some(wanted) = version else { return Ok(()) };
        let place = declared.place(&format!("{path}.version"));
        match (&mut declared.addon.spec.source.content, wanted) {
            (Content::Catalog { version, .. }, wanted) => *version = Some(wanted),
            (Content::Eks(source), wanted) => source.version = Some(wanted),
            (Content::Chart(Chart::Repository { version, .. }), Request::Latest) => *version = "*".to_owned(),
            (Content::Chart(Chart::Repository { version, .. }), Request::Range(range)) => *version = range.into(),
            _ => {
                return Err(Diagnostic::new(
                    "only a catalog entry or a chart in a repository has a version to override",
                )
                .at(place)
                .hint("use a variable in the source, like `ref: ${vars.release}`"));
            }
        }
        declared.move_field("spec.source.catalog.version".to_owned(), place);
        Ok(())
    }
}

//! What must be known of add-ons in EKS before the first write: their versions, their schemas, and whose they are.

use std::collections::{BTreeMap, BTreeSet};

use fitout_core::addon::{AddonName, Target};
use fitout_core::catalog::Request;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::eks::{self, EksError, EksSource, Fault, Keeping};
use fitout_core::graph::Profile;
use fitout_core::record::{Role, Snapshot, State, Status};
use fitout_core::schema::Schema;
use fitout_core::values::Layer;
use fitout_core::version::Version;
use futures::future::join_all;

use super::installed::Installed;
use super::{Choice, Problems, Site};
use crate::load::Input;
use crate::render::Workshop;
use crate::session::Session;

enum Obstacle {
    Input(Diagnostic),
    Call(EksError),
}

impl Site<'_> {
    /// Gives each such input its schema, and returns the versions that are known.
    pub(super) async fn settle_eks(
        &self,
        workshop: &Workshop,
        inputs: &mut [Input],
        installed: &[Installed],
        choice: &Choice,
        problems: &mut Problems,
    ) -> BTreeMap<AddonName, Version> {
        problems.invalid.extend(self.clashes(inputs, choice));
        let surveys = inputs.iter().zip(installed).enumerate().filter_map(|(index, (input, installed))| {
            let source = input.declared.addon.eks()?;
            let survey = self.survey(workshop, input, source, installed.snapshot.as_ref(), choice);
            Some(async move { (index, survey.await) })
        });
        let surveys = join_all(surveys.collect::<Vec<_>>()).await;
        let mut versions = BTreeMap::new();
        for (index, survey) in surveys {
            let input = &mut inputs[index];
            let name = input.declared.addon.name().clone();
            let (list, problem) = match survey {
                Ok((version, schema)) => {
                    input.schema = schema;
                    versions.extend(version.map(|version| (name, version)));
                    continue;
                }
                Err(Obstacle::Input(problem)) => (&mut problems.invalid, problem),
                Err(Obstacle::Call(error)) if error.fault == Fault::Misplaced => {
                    (&mut problems.invalid, error.diagnostic())
                }
                Err(Obstacle::Call(error)) => (&mut problems.unavailable, error.diagnostic()),
            };
            list.push(problem.about(&name).at(input.declared.place("spec.source.eks")));
        }
        versions
    }

    async fn survey(
        &self,
        workshop: &Workshop,
        input: &Input,
        source: &EksSource,
        previous: Option<&Snapshot>,
        choice: &Choice,
    ) -> Result<(Option<Version>, Option<Layer>), Obstacle> {
        let note = |text: &str| workshop.note_once(input.declared.addon.name(), text.to_owned());
        if input.config.for_objects().is_some() {
            note("goes without its DeploymentConfig, since EKS writes its objects");
        }
        if let Some(session) = self.session.filter(|session| !session.is_sandbox()) {
            return self.ask(session, input, source, previous, choice).await;
        }
        if self.session.is_some() {
            note("counts as installed, and brings no objects: a rehearsal does not ask EKS");
        }
        match &source.version {
            Some(Request::Range(range)) if range.is_exact() => Ok((range.to_string().parse().ok(), None)),
            _ => Ok((None, None)),
        }
    }

    async fn ask(
        &self,
        session: &Session,
        input: &Input,
        source: &EksSource,
        previous: Option<&Snapshot>,
        choice: &Choice,
    ) -> Result<(Option<Version>, Option<Layer>), Obstacle> {
        let addon = &input.declared.addon;
        let recorded = self.states.get(addon.name()).and_then(|state| state.eks.as_ref());
        let api = session.eks(recorded.map(|it| &it.location)).await.map_err(Obstacle::Call)?.api;
        let live = api.addon(&source.name).await.map_err(Obstacle::Call)?.filter(|it| it.status != Status::Deleting);
        let is_foreign = live.iter().any(|live| !recorded.is_some_and(|it| it.is_of(live)));
        if is_foreign && !choice.adopt && !addon.spec.adopt {
            let problem =
                Diagnostic::new(format!("{} exists in EKS already, and Fitout did not create it", source.name));
            return Err(Obstacle::Input(problem.hint("take it over with `adopt: true` or --adopt")));
        }
        let same_request = previous.filter(|previous| previous.addon.eks() == Some(source));
        let keeping = match same_request {
            _ if choice.refresh => Keeping::Refresh,
            Some(_) => Keeping::SameRequest,
            None => Keeping::NewRequest,
        };
        // An update that has yet to succeed is tried again, and what was deleted comes back as it was.
        let is_unfinished = !self.states.get(addon.name()).is_some_and(State::is_complete);
        let aimed_at = same_request.and_then(|it| it.rendering.eks.as_ref()?.version.as_ref());
        let aimed_at = aimed_at
            .filter(|_| if is_unfinished { live.is_some() && source.version.is_some() } else { live.is_none() });
        let version = match eks::kept(source, aimed_at.or(live.as_ref().map(|it| &it.version)), keeping) {
            Some(version) if live.is_some() => version.clone(),
            kept => {
                let kubernetes = &self.target.kubernetes.version;
                let kubernetes = format!("{}.{}", kubernetes.major(), kubernetes.minor());
                let listings = api.listings(Some(&source.name), &kubernetes).await.map_err(Obstacle::Call)?;
                // The cluster may have outgrown it since.
                let is_offered =
                    |kept: &&Version| listings.iter().flat_map(|it| &it.versions).any(|it| it.version == **kept);
                match kept.filter(is_offered) {
                    Some(version) => version.clone(),
                    None => eks::choose(source, &listings, &kubernetes).map_err(Obstacle::Input)?,
                }
            }
        };
        let schema = api.schema(&source.name, &version).await.map_err(Obstacle::Call)?;
        // A flaw in it is not the user's to mend, and EKS checks the values anyway.
        let schema = schema.filter(|schema| Schema::of_entry(&schema.clone().into()).is_ok());
        Ok((Some(version), schema.map(Layer::of)))
    }

    /// An add-on in EKS has one Addon, which stays with it.
    fn clashes(&self, inputs: &[Input], choice: &Choice) -> Vec<Diagnostic> {
        let states = self.states.values().chain(choice.leaving.values());
        let mut holders: BTreeMap<_, _> = states.filter_map(|it| Some((&it.eks.as_ref()?.name, it.name()))).collect();
        let mut problems = Vec::new();
        for Input { declared, .. } in inputs {
            let (name, wanted) = (declared.addon.name(), declared.addon.eks().map(|source| &source.name));
            let state = self.states.get(name);
            let had = state.and_then(|state| state.eks.as_ref()).map(|it| &it.name);
            let has_objects = state.is_some_and(|state| state.inventory.with_role(Role::Current).next().is_some());
            let holder = wanted.map(|wanted| (wanted, *holders.entry(wanted).or_insert(name)));
            let let_go =
                |it: &AddonName| format!("first run `fitout delete {it}`, with --preserve to leave it running");
            let problem = match (had, holder) {
                (Some(had), _) if Some(had) != wanted => {
                    Diagnostic::new(format!("{name} is the EKS add-on {had}, and cannot become another"))
                        .hint(let_go(name))
                }
                (_, Some(_)) if has_objects => {
                    Diagnostic::new(format!("{name} has objects, and cannot become an EKS add-on")).hint(let_go(name))
                }
                (_, Some((wanted, holder))) if holder != name => {
                    Diagnostic::new(format!("{holder} and {name} are both the EKS add-on {wanted}"))
                        .hint("keep one Addon for it, under the name that it was installed with")
                }
                _ => continue,
            };
            problems.push(problem.about(name).at(declared.place("spec.source")));
        }
        problems
    }
}

/// Where EKS was not asked, a range on one of its add-ons cannot be judged, and still orders.
pub(super) fn waive_unknown_versions(inputs: &[Input], profiles: &mut [Profile]) {
    let of_eks = inputs.iter().zip(&*profiles).filter(|(input, _)| input.declared.addon.eks().is_some());
    let unknown: BTreeSet<_> = of_eks.filter(|(_, it)| it.version.is_none()).map(|(_, it)| it.name.clone()).collect();
    for requirement in profiles.iter_mut().flat_map(|profile| &mut profile.requires) {
        if matches!(&requirement.target, Target::Name { name } if unknown.contains(name)) {
            requirement.version = None;
        }
    }
}

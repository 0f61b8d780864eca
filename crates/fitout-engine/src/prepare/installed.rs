//! What the cluster already has of an add-on: a recorded revision, or a Helm release to take over.

use fitout_core::diagnostic::Diagnostic;
use fitout_core::document::Declared;
use fitout_core::record::{Outcome, Snapshot, State};

use super::Choice;
use crate::adopt::Release;
use crate::error::Error;
use crate::session::Session;

#[derive(Default)]
pub(super) struct Installed {
    pub snapshot: Option<Snapshot>,
    pub is_cut_short: bool,
    pub release: Option<Box<State>>,
    pub is_running: bool,
    /// Whether the snapshot's generated values are to be kept: those of a release or an add-on that is being taken over.
    pub keeps_generated: bool,
}

impl Installed {
    pub(super) async fn read(
        session: &Session,
        declared: &Declared,
        state: Option<&State>,
        choice: &Choice,
    ) -> Result<Self, Error> {
        let is_adopting = state.is_some_and(|state| state.is_adopting);
        let is_ours = state.is_some_and(|state| state.history.iter().any(|it| it.outcome == Outcome::Healthy));
        if !is_ours && declared.addon.eks().is_none() && (is_adopting || choice.adopt || declared.addon.spec.adopt) {
            if declared.addon.setting.host.is_some()
                && Release::namespace_of(session, declared.addon.release_name()).await?.is_some()
            {
                let problem = Diagnostic::new(format!(
                    "{} is to be hosted, and its Helm release would go on running",
                    declared.addon.name()
                ));
                return Err(problem
                    .at(declared.place("spec.adopt"))
                    .hint("adopt it with `hosted: false` first, and then remove that")
                    .into());
            }
            let found =
                Release::find(session, &declared.addon, &session.home.discovery.apis()).await.map_err(|error| {
                    match error {
                        Error::Invalid(problems) => {
                            Error::Invalid(problems.into_iter().map(|it| it.at(declared.place("spec.adopt"))).collect())
                        }
                        other => other,
                    }
                })?;
            if let Some(Release { snapshot, state }) = found {
                session.events.conceal(|redactor| snapshot.rendering.teach(redactor));
                return Ok(Self {
                    snapshot: Some(snapshot),
                    is_cut_short: false,
                    release: Some(Box::new(state)),
                    is_running: true,
                    keeps_generated: true,
                });
            }
            let name = declared.addon.release_name();
            if let Some(namespace) =
                Release::namespace_of(session, name).await?.filter(|_| declared.addon.spec.namespace.is_none())
            {
                let problem = Diagnostic::new(format!("the Helm release {name} is in the namespace {namespace}"));
                return Err(problem
                    .at(declared.place("spec.adopt"))
                    .hint(format!("set `namespace: {namespace}` to adopt it"))
                    .into());
            }
            if declared.addon.spec.adopt && !is_adopting {
                let note = format!("there is no Helm release {}/{name} to adopt", declared.addon.namespace());
                session.events.note(Some(declared.addon.name()), note);
            }
        }
        let addon = &declared.addon;
        let is_forerunner =
            |old: &&State| old.release.as_deref() == Some(addon.release_name()) && old.namespace == addon.namespace();
        let forerunner = choice.leaving.values().find(is_forerunner).filter(|_| !is_ours);
        if let Some(old) = forerunner {
            let (snapshot, _) = session.records.latest_snapshot(old).await?;
            snapshot.iter().for_each(|snapshot| session.events.conceal(|redactor| snapshot.rendering.teach(redactor)));
            let is_cut_short = state.and_then(State::revision).is_some_and(|last| last.outcome == Outcome::Pending);
            return Ok(Self { snapshot, is_cut_short, release: None, is_running: true, keeps_generated: true });
        }
        let Some(state) = state else { return Ok(Self::default()) };
        let (snapshot, is_cut_short) = match session.records.latest_snapshot(state).await {
            Err(Error::Damaged { .. }) if choice.refresh => (None, false),
            read => read?,
        };
        // What was secret in the last revision shows in a diff against it.
        snapshot.iter().for_each(|snapshot| session.events.conceal(|redactor| snapshot.rendering.teach(redactor)));
        let keeps_generated = is_adopting
            || state.owner != choice.owner
            || snapshot.as_ref().is_some_and(|snapshot| snapshot.rendering.is_imported());
        Ok(Self {
            snapshot,
            is_cut_short,
            release: None,
            is_running: state.installed && !state.deletion_begun,
            keeps_generated,
        })
    }
}

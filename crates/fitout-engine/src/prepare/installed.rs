//! What the cluster already has of an add-on: a recorded revision, or a Helm release to take over.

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
    pub release: Option<State>,
    pub is_running: bool,
    /// Whether the snapshot's generated values are a Helm release's, and so are to be kept.
    pub is_adopting: bool,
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
        if !is_ours && (is_adopting || choice.adopt || declared.addon.spec.adopt) {
            let found =
                Release::find(session, &declared.addon, &session.discovery.apis()).await.map_err(
                    |error| match error {
                        Error::Invalid(problems) => {
                            Error::Invalid(problems.into_iter().map(|it| it.at(declared.place("spec.adopt"))).collect())
                        }
                        other => other,
                    },
                )?;
            if let Some(Release { snapshot, state }) = found {
                session.events.conceal(|redactor| snapshot.rendering.teach(redactor));
                return Ok(Self {
                    snapshot: Some(snapshot),
                    is_cut_short: false,
                    release: Some(state),
                    is_running: true,
                    is_adopting: true,
                });
            }
        }
        let Some(state) = state else { return Ok(Self::default()) };
        let (snapshot, is_cut_short) = match session.records.latest_snapshot(state).await {
            Err(Error::Damaged { .. }) if choice.refresh => (None, false),
            read => read?,
        };
        // What was secret in the last revision shows in a diff against it.
        snapshot.iter().for_each(|snapshot| session.events.conceal(|redactor| snapshot.rendering.teach(redactor)));
        Ok(Self {
            snapshot,
            is_cut_short,
            release: None,
            is_running: state.installed && !state.deletion_begun,
            is_adopting,
        })
    }
}

//! One run of the engine on a member cluster, with a verdict for each of its add-ons.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use fitout_core::addon::{AddonName, OnFailure, Target};
use fitout_core::diagnostic::{Cause, Diagnostic};
use fitout_core::digest::Digest;
use fitout_core::graph::Need;
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::record::{Owner, Timing};
use fitout_core::removal::Reach;
use fitout_core::report::{AddonReport, Ending, Report};
use fitout_engine::load::{Input, Loaded};
use fitout_engine::{
    Activity, ApplyOptions, DeleteOptions, Error as Engine, Event, Events, Fit, Link, Manner, Selection, Session,
    SessionOptions, Work,
};
use futures::future::{join_all, select_all};
use tokio::sync::{OnceCell, mpsc};
use tokio_util::sync::CancellationToken;

use super::Post;
use super::task::Verdict;
use super::turns::Turn;
use crate::blobs::Store;
use crate::unpacked::Slot;
use crate::{Error, issues};

/// Renewed halfway, so a hub may be away for two weeks.
pub(crate) const CREDENTIAL_LIFETIME: Duration = Duration::from_hours(30 * 24);
/// How long one add-on's download or render may hold up the others of its run, and how long it may take alone.
const PATIENCE_TOGETHER: Duration = Duration::from_secs(10);
const PATIENCE_ALONE: Duration = Duration::from_secs(180);

/// From which run, and about which add-on.
pub(super) type Bulletin = (u64, AddonName, News);

pub(super) enum News {
    Trouble(Vec<Issue>),
    /// Comes just before its verdict.
    Timed(Option<Timing>),
    Ended(Verdict),
}

/// A revision and its files, read once.
#[derive(Default)]
pub(crate) struct Material(OnceCell<(Work, Arc<Slot>)>);

/// By namespace and revision, for all clusters that have it.
pub(crate) type Materials = fitout_engine::InUse<(String, Option<Digest>), Material>;

pub(super) struct Item {
    pub name: AddonName,
    pub digest: Option<Digest>,
    pub material: Arc<Material>,
    pub withdrawal: CancellationToken,
}

pub(super) struct Run {
    pub post: Arc<dyn Post>,
    pub link: Arc<Link>,
    pub id: u64,
    pub items: Vec<Item>,
    pub turn: Option<Turn>,
    pub stop: CancellationToken,
    pub news: mpsc::UnboundedSender<Bulletin>,
}

/// What a verdict depends on, beside how the run went.
#[derive(Clone, Default)]
struct Traits {
    requires: Vec<AddonName>,
    rolls_back: bool,
}

pub(super) fn session_options(post: &Arc<dyn Post>, is_for_writing: bool, stop: CancellationToken) -> SessionOptions {
    SessionOptions {
        state_namespace: post.station().state_namespace.clone(),
        lock_timeout: Duration::from_secs(60),
        stop,
        hosts: post.clone().hosts(is_for_writing),
        hub: Some(post.clone()),
        credential_lifetime: CREDENTIAL_LIFETIME,
    }
}

/// `None` if it is not there.
pub(crate) async fn revision(store: &Store, digest: &Digest) -> Result<Option<Work>, Error> {
    let read = |bytes: Vec<u8>| serde_json::from_slice(&bytes);
    Ok(store.get(digest).await?.map(read).transpose().map_err(|_| Diagnostic::new("its revision cannot be read"))?)
}

impl Run {
    fn owner(&self) -> Owner {
        Owner::Hub(self.post.station().namespace.clone())
    }

    fn end(&self, addon: &AddonName, verdict: Verdict) {
        let _ = self.news.send((self.id, addon.clone(), News::Ended(verdict)));
    }

    /// Passes on each add-on's end as it comes, since the run may go on for minutes.
    fn events(&self, traits: &BTreeMap<AddonName, Traits>) -> Events {
        let (id, news, traits) = (self.id, self.news.clone(), traits.clone());
        let cluster = self.post.station().title();
        let (names, to_all): (Vec<_>, _) = (self.items.iter().map(|item| item.name.clone()).collect(), news.clone());
        let tell_all = move |issues: Vec<Issue>| {
            names.iter().for_each(|name| drop(to_all.send((id, name.clone(), News::Trouble(issues.clone())))))
        };
        let turn = self.turn.clone();
        Events::new(move |event| match event {
            Event::Waiting { needs, .. } if needs.iter().any(|need| matches!(need, Need::Cluster { .. })) => {
                turn.iter().for_each(Turn::end)
            }
            Event::Ended(report) => {
                let verdict = verdict(&report, &traits.get(&report.name).cloned().unwrap_or_default());
                let _ = news.send((id, report.name.clone(), News::Timed(report.timing)));
                let _ = news.send((id, report.name, News::Ended(verdict)));
            }
            Event::Progress { addon, activity: Activity::Awaiting { reasons, trouble } } => {
                turn.iter().for_each(Turn::end);
                let issues = trouble.and(reasons.first()).map(|reason| Issue::new(IssueCode::ResourceNotReady, reason));
                let _ = news.send((id, addon, News::Trouble(Vec::from_iter(issues))));
            }
            Event::Locked { holder } => {
                turn.iter().for_each(Turn::end);
                let text = format!("it waits for the cluster's lock, which {holder} holds");
                tell_all(vec![Issue::new(IssueCode::Interrupted, text)])
            }
            Event::Began(_) => tell_all(Vec::new()),
            Event::Note { addon, text } => {
                tracing::debug!(cluster, addon = addon.as_ref().map(AddonName::as_str), "{text}")
            }
            _ => {}
        })
    }

    async fn session(&self, events: &Events) -> Result<Arc<Session>, Engine> {
        let opening = Session::open(&self.link, session_options(&self.post, true, self.stop.clone()), events.clone());
        self.stop.run_until_cancelled(opening).await.unwrap_or(Err(Engine::Interrupted))
    }

    async fn input(&self, item: &Item) -> Result<Input, Error> {
        let station = self.post.station();
        let read = async {
            let lost = || {
                Diagnostic::new("its revision is not on the hub")
                    .hint("a change of the Addon brings a new one")
                    .because(Cause::Dependency)
            };
            let work = revision(&station.store, item.digest.as_ref().ok_or_else(lost)?).await?.ok_or_else(lost)?;
            let files = station.folders.slot(&station.namespace, &work.addon.spec.files);
            Ok::<_, Error>((work, files))
        };
        let (work, files) = item.material.0.get_or_try_init(|| read).await?;
        if *work.addon.name() != item.name {
            return Err(Diagnostic::new("its revision is another add-on's").into());
        }
        self.post.admit(work)?;
        let folder = files.fill(&station.store, &station.scratch, &work.addon.spec.files).await?;
        let login = match &work.addon.spec.source.secret_ref {
            Some(it) => Some(self.post.login(&it.name).await?.ok_or_else(|| crate::stored::no_login(&it.name))?),
            None => None,
        };
        // The planner does not open a catalog entry's archive.
        let mut work = work.clone();
        work.secrets.extend(folder.secrets.values().flatten().cloned());
        Ok(work.open(&station.name, folder.path().to_owned(), login).map_err(Engine::Invalid)?)
    }

    pub(super) async fn apply(self, take_over: bool, is_alone: bool) {
        let all_withdrawn = async {
            join_all(self.items.iter().map(|item| item.withdrawal.cancelled()).collect::<Vec<_>>()).await;
            self.stop.cancel();
            std::future::pending().await
        };
        tokio::select! {
            () = self.apply_what_can_be(take_over, is_alone) => {}
            () = all_withdrawn => {}
        }
    }

    /// The engine refuses a whole set for one add-on's problem, so that one is left out and the rest go again.
    async fn apply_what_can_be(&self, take_over: bool, is_alone: bool) {
        let reading = join_all(self.items.iter().map(|item| self.input(item)).collect::<Vec<_>>());
        let Some(read) = self.stop.run_until_cancelled(reading).await else { return };
        let mut inputs = Vec::new();
        for (item, input) in self.items.iter().zip(read) {
            match input {
                Ok(input) => inputs.push(input),
                Err(error) => self.end(&item.name, verdict_of_issues(issues::of_error(&error), &Traits::default())),
            }
        }
        let traits: BTreeMap<_, _> =
            inputs.iter().map(|input| (input.declared.addon.name().clone(), Traits::of(input))).collect();
        let withdrawals = self.items.iter().map(|item| (item.name.clone(), item.withdrawal.clone())).collect();
        let options = ApplyOptions { take_over, owner: self.owner(), withdrawals, ..ApplyOptions::default() };
        let (events, mut loaded) = (self.events(&traits), Loaded::of(inputs));
        while !loaded.inputs.is_empty() {
            let is_alone = is_alone || self.items.len() == 1;
            let patience = if is_alone { PATIENCE_ALONE } else { PATIENCE_TOGETHER };
            let station = self.post.station();
            let workshop = station.foundry.workshop(&station.namespace, events.clone(), patience);
            let result =
                async { fitout_engine::apply(&self.session(&events).await?, &workshop, &loaded, &options, None).await };
            let names = loaded.inputs.iter().map(|input| input.declared.addon.name().clone()).collect();
            let left = self.conclude(result.await, names, &traits, is_alone);
            loaded.inputs.retain(|input| left.contains(input.declared.addon.name()));
        }
    }

    /// Ends the add-ons that the result is about, and returns the others.
    fn conclude(
        &self,
        result: Result<Report, Engine>,
        mut names: BTreeSet<AddonName>,
        traits: &BTreeMap<AddonName, Traits>,
        is_alone: bool,
    ) -> BTreeSet<AddonName> {
        let traits = |name: &AddonName| traits.get(name).cloned().unwrap_or_default();
        let error = match result {
            Ok(report) => {
                report.addons.iter().for_each(|addon| self.end(&addon.name, verdict(addon, &traits(&addon.name))));
                return BTreeSet::new();
            }
            Err(error) => error,
        };
        let mut blamed = BTreeMap::<&AddonName, Vec<&Diagnostic>>::new();
        if let Engine::Invalid(problems) | Engine::Unavailable(problems) = &error {
            for problem in problems {
                problem
                    .addon
                    .iter()
                    .filter(|name| names.contains(*name))
                    .for_each(|name| blamed.entry(name).or_default().push(problem));
            }
        }
        for (name, problems) in &blamed {
            let is_slow = !is_alone && problems.iter().any(|problem| problem.cause == Cause::Slowness);
            let issues = problems.iter().map(|problem| issues::of_problem(problem)).collect();
            self.end(
                name,
                if is_slow {
                    Verdict::Burdensome
                } else {
                    verdict_of_issues(issues, &Traits { rolls_back: false, ..traits(name) })
                },
            );
            names.remove(*name);
        }
        if !blamed.is_empty() {
            return names;
        }
        let is_anybodys =
            !is_alone && matches!(error, Engine::Invalid(_) | Engine::Unavailable(_) | Engine::Damaged { .. });
        let issues = issues::of_error(&error.into());
        for name in names {
            self.end(
                &name,
                if is_anybodys { Verdict::Burdensome } else { verdict_of_issues(issues.clone(), &Traits::default()) },
            );
        }
        BTreeSet::new()
    }

    /// One add-on that is wanted after all stops the run. The others are then tried again.
    pub(super) async fn part_with(self, keeps_running: bool) {
        let any_withdrawn = async {
            select_all(self.items.iter().map(|item| Box::pin(item.withdrawal.cancelled()))).await;
            self.stop.cancel();
            std::future::pending().await
        };
        tokio::select! {
            biased;
            () = any_withdrawn => {}
            () = self.retain(), if keeps_running => {}
            () = self.delete(), if !keeps_running => {}
        }
    }

    async fn delete(&self) {
        let (traits, owner) = (BTreeMap::new(), self.owner());
        let events = self.events(&traits);
        let options = DeleteOptions {
            reach: Reach::default(),
            purge: false,
            manner: Manner::WithHooks,
            timeout: None,
            owner: Some(owner.clone()),
        };
        let mut names: BTreeSet<_> = self.items.iter().map(|item| item.name.clone()).collect();
        while !names.is_empty() {
            let result = async {
                let session = self.session(&events).await?;
                let states = self
                    .stop
                    .run_until_cancelled(Fit::Live(&session).installed())
                    .await
                    .ok_or(Engine::Interrupted)??;
                // What somebody else has taken over is not the hub's to remove.
                for name in names.extract_if(.., |name| states.get(name).is_none_or(|state| state.owner != owner)) {
                    self.end(&name, Verdict::Done { revision: 0, wrote: false, notes: Vec::new() });
                }
                fitout_engine::delete(&session, &Selection::Named(names.clone()), &options).await
            };
            let mut result = result.await;
            if let Err(Engine::Invalid(problems)) = &mut result {
                let hint = "remove that add-on as well, or leave this one running with `deletionPolicy: Retain`";
                problems
                    .iter_mut()
                    .filter(|it| it.cause == Cause::Dependency)
                    .for_each(|it| it.hint = Some(hint.to_owned()));
            }
            names = self.conclude(result, names, &traits, true);
        }
    }

    async fn retain(&self) {
        let names: BTreeSet<_> = self.items.iter().map(|item| item.name.clone()).collect();
        let result =
            async { fitout_engine::disown(&self.session(&Events::new(drop)).await?, &names, &self.owner()).await };
        let report =
            |()| Report { addons: names.iter().map(|name| AddonReport::new(name.clone(), Ending::Released)).collect() };
        self.conclude(result.await.map(report), names.clone(), &BTreeMap::new(), true);
    }
}

impl Traits {
    fn of(input: &Input) -> Self {
        let spec = &input.declared.addon.spec;
        let named = spec.requires.iter().filter(|it| !it.optional).filter_map(|it| match &it.target {
            Target::Name { name } => Some(name.clone()),
            _ => None,
        });
        Self { requires: named.collect(), rolls_back: spec.on_failure == Some(OnFailure::Rollback) }
    }
}

fn verdict(report: &AddonReport, traits: &Traits) -> Verdict {
    if report.result.is_success() {
        let revision = report.revision.unwrap_or_default();
        return Verdict::Done {
            revision,
            wrote: report.result != Ending::Unchanged,
            notes: report.tally.notes.clone(),
        };
    }
    let is_undone = traits.rolls_back && report.tally.is_rolled_back;
    verdict_of_issues(report.issues.clone(), &Traits { rolls_back: is_undone, ..traits.clone() })
}

fn verdict_of_issues(issues: Vec<Issue>, traits: &Traits) -> Verdict {
    let all = |codes: &[IssueCode]| issues.iter().all(|issue| codes.contains(&issue.code));
    match () {
        () if all(&[IssueCode::ClusterUnreachable, IssueCode::Interrupted]) => Verdict::Interrupted(
            issues.into_iter().map(|issue| Issue { code: IssueCode::Interrupted, hint: None, ..issue }).collect(),
        ),
        () if all(&[IssueCode::DependencyNotReady]) => Verdict::Waiting(issues, traits.requires.clone()),
        // Trying again would go back and forth between the two revisions.
        () => Verdict::Failed { issues, is_final: traits.rolls_back },
    }
}

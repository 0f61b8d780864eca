//! Waiting until a mutating webhook that fails open really answers.
//!
//! The API server hides such a webhook's failure even from a dry run. So a copy of it that fails closed is
//! registered for a moment, selecting nothing but the dry run's object. A second webhook follows the copy and
//! can never be reached: its error shows that the copy is in force, and has answered.

use std::collections::BTreeMap;
use std::sync::Arc;

use fitout_core::apis::Resource;
use fitout_core::bundle::Item;
use fitout_core::digest::Digest;
use fitout_core::graph::{Interception, Service, Webhook, pod_template};
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::json::Lenient;
use fitout_core::object::GroupKind;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::Run;
use super::assess::Action;
use super::intent::Intent;
use crate::cluster::{Backoff, Call, ClusterError, call, found};
use crate::session::Session;
use crate::worker::{Failure, Worker};

const CONFIGURATIONS: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
const LABEL: &str = "fitout.dev/probe";
const COPY: &str = "copy.probe.fitout.dev";
const END: &str = "end.probe.fitout.dev";
/// About half a minute, where a new configuration is in force within milliseconds.
const INCONCLUSIVE_ATTEMPTS: u32 = 20;

/// The probes of one run, by the name of their configuration.
#[derive(Default)]
pub(super) struct Probes(Mutex<BTreeMap<String, Arc<Mutex<Probe>>>>);

#[derive(Default)]
struct Probe {
    is_registered: bool,
    has_answered: bool,
}

enum Outcome {
    Answered,
    /// With the API server's words.
    Silent(String),
    /// The dry run did not get as far as the copy.
    Inconclusive(String),
}

impl Run {
    /// Waits for the other add-ons' webhooks that would let this add-on's writes pass unchanged.
    pub(super) async fn await_webhooks(&self, worker: &Worker, intent: &Intent) -> Result<(), Failure> {
        if self.session.is_sandbox() {
            return Ok(());
        }
        let (prepared, admission) = (&intent.prepared, &self.set.admission);
        let subjects = admission.subjects(&prepared.bundle, &prepared.footprint, &self.set.apis);
        let items: BTreeMap<_, _> = prepared.bundle.all_items().map(|item| (item.id(), item)).collect();
        for interception in admission.interceptions(&worker.addon, &subjects) {
            let id = interception.subject.id;
            let is_written = intent.assessments.get(id).is_none_or(|it| it.action != Action::Keep);
            let can_be_probed =
                interception.webhook.fails_open && interception.webhook.sees_creation_of(interception.subject);
            if can_be_probed && is_written && self.set.relies_on(&worker.addon, interception.provider) {
                self.probes.await_answer(worker, &interception, items[id]).await?;
            }
        }
        Ok(())
    }
}

impl Probes {
    async fn await_answer(&self, worker: &Worker, found: &Interception<'_>, item: &Item) -> Result<(), Failure> {
        let (session, id, webhook) = (&*worker.session, item.id(), found.webhook);
        // Webhooks are called in the order of their configurations' names, so no other gets in the way.
        let name = format!("0-fitout-probe-{}", Digest::of(&(&webhook.configuration, &webhook.name)).as_str());
        let Some((resource, sample)) = sample(session, item, found.subject.is_pods, &name) else { return Ok(()) };
        if let Some(namespace) = &id.home() {
            worker.ensure_namespace(namespace).await?;
        }
        let trial = Call::create(call::collection(&resource, id.namespace.as_deref()), &sample).dry_run();
        let shared = self.0.lock().await.entry(name.clone()).or_default().clone();
        let (service, mut backoff, mut inconclusive) = (Service::of(found), Backoff::default(), 0);
        let doubt = loop {
            let mut probe = shared.lock().await;
            if probe.has_answered {
                break None;
            }
            let outcome = probe.attempt(session, &name, webhook, &trial).await;
            inconclusive += u32::from(matches!(outcome, Ok(Outcome::Inconclusive(_))));
            let doubt = match outcome {
                Ok(Outcome::Answered) => None,
                Ok(Outcome::Inconclusive(reason)) if inconclusive > INCONCLUSIVE_ATTEMPTS => Some(reason),
                Err(error) => Some(error.to_string()),
                Ok(outcome) => {
                    drop(probe);
                    if let Outcome::Silent(reason) = outcome {
                        let message = format!("{service} of {} does not answer: {reason}", found.provider);
                        let hint =
                            format!("without it, this would go in unchanged; see `fitout why {}`", found.provider);
                        worker.obstruct(id, Some(Issue::about(id, IssueCode::WebhookUnavailable, message).hint(hint)));
                    }
                    backoff.pause().await;
                    continue;
                }
            };
            // Conditions may have kept this object from the webhook, and may let the next one through.
            probe.has_answered = doubt.is_none() && !webhook.is_conditional;
            probe.withdraw(session, &name).await;
            break doubt;
        };
        worker.obstruct(id, None);
        doubt.into_iter().for_each(|reason| worker.note(format!("could not check that {service} answers: {reason}")));
        Ok(())
    }

    /// Removes the probes of add-ons that timed out.
    pub(super) async fn clear(&self, session: &Session) {
        for (name, probe) in self.0.lock().await.iter() {
            probe.lock().await.withdraw(session, name).await;
        }
    }
}

impl Probe {
    /// The webhook is read anew each time, since its CA bundle may be injected late.
    async fn attempt(
        &mut self,
        session: &Session,
        name: &str,
        webhook: &Webhook,
        trial: &Call,
    ) -> Result<Outcome, ClusterError> {
        let original = session.home.cluster.get(call::member(CONFIGURATIONS, &webhook.configuration)).await?;
        let Some(copy) = original.and_then(|it| configuration(name, &it, &webhook.name)) else {
            return Err(ClusterError::NotFound("it is not registered".to_owned()));
        };
        let was_registered = std::mem::replace(&mut self.is_registered, true);
        let registration = Call::apply(call::member(CONFIGURATIONS, name), copy.to_string(), true);
        if let Err(error) = session.home.cluster.send(registration).await {
            self.is_registered = was_registered || !matches!(error, ClusterError::Forbidden(_));
            return Err(error);
        }
        let Err(error) = session.home.cluster.send(trial.clone()).await else {
            return Ok(Outcome::Inconclusive("the dry run passed it by".to_owned()));
        };
        let message = error.to_string();
        match error {
            ClusterError::WebhookUnavailable(_) if message.contains(COPY) => {
                Ok(Outcome::Silent(message.rsplit("failed to call webhook: ").next().unwrap_or_default().to_owned()))
            }
            // A denial is an answer too.
            _ if message.contains(END) || message.contains(COPY) => Ok(Outcome::Answered),
            ClusterError::Forbidden(_) => Err(error),
            _ => Ok(Outcome::Inconclusive(message)),
        }
    }

    async fn withdraw(&mut self, session: &Session, name: &str) {
        if self.is_registered {
            let deletion = Call::delete(call::member(CONFIGURATIONS, name), &json!({}));
            self.is_registered = found(session.home.cluster.send(deletion).await).is_err();
        }
    }
}

/// The probe for one webhook of `original`. Should a killed run leave it behind, it goes with `original`.
fn configuration(name: &str, original: &Value, webhook: &str) -> Option<Value> {
    let webhook = original["webhooks"].items().iter().find(|it| it["name"] == webhook)?;
    let mut rules = webhook["rules"].clone();
    rules.as_array_mut()?.iter_mut().for_each(|rule| rule["operations"] = json!(["CREATE"]));
    let intercepting = |hook: &str, client: &Value| {
        json!({
            "name": hook,
            "clientConfig": client,
            "failurePolicy": "Fail",
            "sideEffects": "NoneOnDryRun",
            "admissionReviewVersions": webhook["admissionReviewVersions"],
            "timeoutSeconds": webhook["timeoutSeconds"],
            "objectSelector": {"matchLabels": {LABEL: name}},
            "rules": rules,
        })
    };
    let mut copy = intercepting(COPY, &webhook["clientConfig"]);
    if let Some(conditions) = webhook.get("matchConditions") {
        copy["matchConditions"] = conditions.clone();
    }
    let end = intercepting(END, &json!({"service": {"namespace": "default", "name": "fitout-no-such-service"}}));
    let (api_version, kind, metadata) = (&original["apiVersion"], &original["kind"], &original["metadata"]);
    let owner = json!({"apiVersion": api_version, "kind": kind, "name": metadata["name"], "uid": metadata["uid"]});
    Some(json!({
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": name, "ownerReferences": [owner]},
        "webhooks": [copy, end],
    }))
}

/// What to create in the dry run: the object, or one of its pods. A kind that is not served yet has none.
fn sample(session: &Session, item: &Item, is_pods: bool, probe: &str) -> Option<(Resource, Value)> {
    let (apis, id, mut body) = (session.home.discovery.apis(), item.id(), item.object.body());
    let mut kind = (id.kind.clone(), item.object.api_version());
    if is_pods {
        let template = pod_template(&id.kind, &body)?;
        let mut spec = template["spec"].as_object()?.clone();
        // These are looked up before any webhook is called, and may not exist yet.
        for field in ["serviceAccount", "serviceAccountName", "priority", "priorityClassName", "runtimeClassName"] {
            spec.remove(field);
        }
        let (labels, annotations) = (&template["metadata"]["labels"], &template["metadata"]["annotations"]);
        let metadata = json!({"name": id.name, "labels": labels.text_map(), "annotations": annotations.text_map()});
        body = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec});
        kind = (GroupKind::new("", "Pod"), "v1");
    }
    body["metadata"]["labels"][LABEL] = probe.into();
    Some((apis.find(&kind.0, kind.1)?.clone(), body))
}

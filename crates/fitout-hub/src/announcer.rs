//! The hub's Events.

use std::sync::{Mutex, PoisonError};

use fitout_core::fleet::{GROUP, VERSION};
use k8s_openapi::api::core::v1::ObjectReference;
use kube::Client;
use kube::runtime::events::{Event, EventType, Recorder, Reporter};

use crate::api::Kind;
use crate::cache::Object;

/// The API server's limit on an Event's note.
const NOTE_BYTES: usize = 1024;
/// To count repeats, a recorder keeps each Event for six minutes, and goes through all of them for each new one.
const EVENTS_PER_RECORDER: usize = 1000;

pub(crate) struct Announcer {
    client: Client,
    reporter: Reporter,
    /// With how many Events it has been given.
    recorder: Mutex<(Recorder, usize)>,
}

impl Announcer {
    pub(crate) fn new(client: &Client, identity: &str) -> Self {
        let reporter =
            Reporter { controller: format!("{GROUP}/hub"), instance: Some(identity.chars().take(128).collect()) };
        let recorder = Mutex::new((Recorder::new(client.clone(), reporter.clone()), 0));
        Self { client: client.clone(), reporter, recorder }
    }

    /// Records an Event and a log line, and waits for neither.
    pub(crate) fn announce<T>(&self, kind: Kind, object: &Object<T>, is_warning: bool, reason: &str, note: &str) {
        tracing::info!(kind = ?kind, namespace = object.namespace, name = object.name, reason, "{note}");
        let reference = ObjectReference {
            api_version: Some(format!("{GROUP}/{VERSION}")),
            kind: Some(format!("{kind:?}")),
            namespace: Some(object.namespace.clone()),
            name: Some(object.name.clone()),
            uid: Some(object.uid.clone()),
            ..ObjectReference::default()
        };
        let event = Event {
            type_: if is_warning { EventType::Warning } else { EventType::Normal },
            reason: reason.to_owned(),
            note: Some(note[..note.floor_char_boundary(NOTE_BYTES)].to_owned()),
            // The recorder counts an Event as a repeat, whatever its note, if the rest is the same.
            action: format!("Reconcile-{}", &fitout_core::digest::Digest::of(&note).as_str()[..8]),
            secondary: None,
        };
        let recorder = self.recorder();
        tokio::spawn(async move {
            let _ = recorder
                .publish(&event, &reference)
                .await
                .inspect_err(|error| tracing::debug!(%error, "an Event was lost"));
        });
    }

    fn recorder(&self) -> Recorder {
        let (recorder, events) = &mut *self.recorder.lock().unwrap_or_else(PoisonError::into_inner);
        if *events == EVENTS_PER_RECORDER {
            (*recorder, *events) = (Recorder::new(self.client.clone(), self.reporter.clone()), 0);
        }
        *events += 1;
        recorder.clone()
    }
}

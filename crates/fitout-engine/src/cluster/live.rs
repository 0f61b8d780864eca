//! A live object, held as compact JSON and cut down to what is needed of it.

use std::sync::{Arc, OnceLock};

use fitout_core::health;
use fitout_core::json::parse_deep;
use fitout_core::object::GroupKind;
use fitout_core::selector::Labels;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::{ClusterError, decode};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum View {
    Metadata,
    /// Metadata and status.
    Status,
    Whole,
}

impl View {
    /// The least that tells an object's drift and health.
    pub(crate) fn for_health(kind: &GroupKind) -> Self {
        match () {
            () if kind.is_crd() => Self::Status,
            () if health::reads_body(kind) => Self::Whole,
            () => Self::Metadata,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Live(Arc<Parts>);

struct Parts {
    identity: Identity,
    json: String,
    seen_at: Instant,
    pod_trouble: OnceLock<Option<String>>,
    labels: OnceLock<Labels>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Identity {
    pub name: String,
    pub namespace: Option<String>,
    pub uid: String,
    pub generation: i64,
    pub resource_version: String,
    pub deletion_timestamp: Option<String>,
}

impl Live {
    pub(crate) fn parse(json: &[u8], view: View) -> Result<Self, ClusterError> {
        #[derive(Deserialize)]
        struct Sections<'a> {
            #[serde(borrow)]
            metadata: &'a RawValue,
            #[serde(borrow)]
            status: Option<&'a RawValue>,
        }
        let Sections { metadata, status } = decode(json)?;
        let mut json = match (view, status) {
            (View::Whole, _) => String::from_utf8_lossy(json).into_owned(),
            (View::Status, Some(status)) => format!(r#"{{"metadata":{metadata},"status":{status}}}"#),
            _ => format!(r#"{{"metadata":{metadata}}}"#),
        };
        json.shrink_to_fit();
        Ok(Self(Arc::new(Parts {
            identity: decode(metadata.get().as_bytes())?,
            json,
            seen_at: Instant::now(),
            pod_trouble: OnceLock::new(),
            labels: OnceLock::new(),
        })))
    }

    pub(crate) fn identity(&self) -> &Identity {
        &self.0.identity
    }

    /// Kept from the first call on. They take as much memory as all the rest.
    pub(crate) fn labels(&self) -> &Labels {
        self.0.labels.get_or_init(|| self.read_labels())
    }

    pub(crate) fn label(&self, key: &str) -> Option<String> {
        self.read_labels().remove(key)
    }

    fn read_labels(&self) -> Labels {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Metadata {
            labels: Labels,
        }
        #[derive(Deserialize)]
        struct Object {
            metadata: Metadata,
        }
        decode(self.0.json.as_bytes()).map(|object: Object| object.metadata.labels).unwrap_or_default()
    }

    pub(crate) fn seen_at(&self) -> Instant {
        self.0.seen_at
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Worked out once, since every event in a namespace has all of its pods looked at again.
    pub(crate) fn pod_trouble(&self) -> Option<&str> {
        self.0.pod_trouble.get_or_init(|| health::pod_trouble(&self.value())).as_deref()
    }

    pub(crate) fn value(&self) -> Value {
        parse_deep(self.0.json.as_bytes()).unwrap_or_default()
    }
}

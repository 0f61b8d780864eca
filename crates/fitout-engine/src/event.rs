//! The one stream of events that every kind of output is drawn from.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use fitout_core::addon::AddonName;
use fitout_core::bundle::HookEvent;
use fitout_core::graph::{Graph, Need};
use fitout_core::issue::Issue;
use fitout_core::redact::Redactor;
use fitout_core::report::AddonReport;
use fitout_core::words::counted;

#[derive(Clone, Debug)]
pub enum Event {
    /// Sources are being fetched and rendered.
    Preparing {
        addons: usize,
    },
    /// A chart or kustomization is being rendered, where the record could not be reused.
    Rendering(AddonName),
    Note {
        addon: Option<AddonName>,
        text: String,
    },
    Locked {
        holder: String,
    },
    /// Work on these add-ons begins.
    Began(Graph),
    Waiting {
        addon: AddonName,
        needs: Vec<Need>,
    },
    Started(AddonName),
    Progress {
        addon: AddonName,
        activity: Activity,
    },
    Ended(Box<AddonReport>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Activity {
    Applying(usize),
    RunningHooks(HookEvent),
    Deleting(usize),
    RollingBack(u32),
    /// What it is waiting for, the most telling first, and what is wrong if it is more than slow.
    Awaiting {
        reasons: Vec<String>,
        trouble: Option<String>,
    },
}

impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Applying(count) => write!(f, "applying {}", counted(*count, "object")),
            Self::RunningHooks(event) => write!(f, "running {event} hooks"),
            Self::Deleting(count) => write!(f, "deleting {}", counted(*count, "object")),
            Self::RollingBack(revision) => write!(f, "rolling back to revision {revision}"),
            Self::Awaiting { reasons, .. } => match &reasons[..] {
                [] => f.write_str("working"),
                [only] => f.write_str(only),
                [first, rest @ ..] => write!(f, "{first} (and {} more)", rest.len()),
            },
        }
    }
}

/// Where events go, with secret values masked on the way.
#[derive(Clone)]
pub struct Events {
    sink: Arc<dyn Fn(Event) + Send + Sync>,
    redactor: Arc<RwLock<Redactor>>,
    /// Values that the user may see, but not those to whom a report is passed on.
    private: Arc<RwLock<Redactor>>,
}

impl Events {
    pub fn new(sink: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { sink: Arc::new(sink), redactor: Arc::default(), private: Arc::default() }
    }

    pub(crate) fn send(&self, mut event: Event) {
        match &mut event {
            Event::Note { text, .. } => self.redactor().mask(text),
            Event::Progress { activity: Activity::Awaiting { reasons, trouble }, .. } => {
                reasons.iter_mut().chain(trouble).for_each(|reason| self.redactor().mask(reason));
            }
            _ => {}
        }
        (self.sink)(event);
    }

    pub(crate) fn note(&self, addon: Option<&AddonName>, text: impl Into<String>) {
        self.send(Event::Note { addon: addon.cloned(), text: text.into() });
    }

    pub(crate) fn redactor(&self) -> RwLockReadGuard<'_, Redactor> {
        self.redactor.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Masks the values from `valuesFrom` too.
    pub fn mask_for_others(&self, text: &mut String) {
        self.redactor().mask(text);
        self.private.read().unwrap_or_else(PoisonError::into_inner).mask(text);
    }

    /// For the record, which more people can read than the values.
    pub(crate) fn mask_for_record(&self, issue: &mut Issue) {
        self.redactor().mask_issue(issue);
        self.private.read().unwrap_or_else(PoisonError::into_inner).mask_issue(issue);
    }

    pub(crate) fn keep_private(&self, values: &BTreeSet<String>) {
        let mut private = self.private.write().unwrap_or_else(PoisonError::into_inner);
        values.iter().for_each(|value| private.learn(value));
    }

    pub(crate) fn conceal(&self, teach: impl FnOnce(&mut Redactor)) {
        teach(&mut self.redactor.write().unwrap_or_else(PoisonError::into_inner));
    }
}

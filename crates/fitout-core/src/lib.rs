//! Fitout's model and rules. Values go in and values come out: nothing here opens a file, a socket
//! or a process, and time is a parameter.

pub mod addon;
pub mod adoption;
pub mod apis;
pub mod bundle;
pub mod catalog;
pub mod claims;
pub mod component;
pub mod config;
pub mod conflict;
pub mod crd;
pub mod diagnostic;
pub mod diff;
pub mod digest;
pub mod document;
pub mod drawing;
pub mod eks;
pub mod fields;
pub mod fleet;
pub mod generated;
pub mod grant;
pub mod graph;
pub mod health;
pub mod hosting;
pub mod identity;
pub mod import;
pub mod issue;
pub mod json;
pub mod limits;
pub mod lock;
pub mod manifest;
pub mod marks;
pub mod object;
pub mod own_pod;
pub mod patch;
pub mod paths;
pub mod plan;
pub mod rbac;
pub mod readiness;
pub mod record;
pub mod redact;
pub mod removal;
pub mod removed_apis;
pub mod report;
pub mod schedule;
pub mod schema;
pub mod selector;
pub mod site;
pub mod sops;
pub mod source;
pub mod steps;
pub mod survey;
pub mod values;
pub mod values_from;
pub mod version;
pub mod words;
pub mod workload;
pub mod yaml;

/// Lets serde read and write a type through its `FromStr` and `Display`.
macro_rules! written_as_text {
    ($name:ty) => {
        impl TryFrom<String> for $name {
            type Error = <$name as std::str::FromStr>::Err;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(value: $name) -> Self {
                value.to_string()
            }
        }
    };
}
pub(crate) use written_as_text;

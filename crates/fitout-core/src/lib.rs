//! Fitout's model and rules. Values go in and values come out: nothing here opens a file, a socket
//! or a process, and time is a parameter.

pub mod addon;
pub mod apis;
pub mod bundle;
pub mod claims;
pub mod conflict;
pub mod diagnostic;
pub mod digest;
pub mod document;
pub mod fields;
pub mod graph;
pub mod health;
pub mod issue;
pub mod json;
pub mod limits;
pub mod manifest;
pub mod marks;
pub mod object;
pub mod record;
pub mod redact;
pub mod removal;
pub mod report;
pub mod schedule;
pub mod selector;
pub mod source;
pub mod steps;
pub mod values;
pub mod version;
pub mod workload;
pub mod yaml;

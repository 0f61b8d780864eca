//! Fitout's model and rules. Values go in and values come out: nothing here opens a file, a socket
//! or a process, and time is a parameter.

pub mod addon;
pub mod diagnostic;
pub mod document;
pub mod limits;
pub mod manifest;
pub mod object;
pub mod selector;
pub mod source;
pub mod values;
pub mod version;
pub mod yaml;

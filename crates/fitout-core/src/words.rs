//! Counts, times and lists, as messages put them.

use std::fmt;

/// "1 object", "2 objects"
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Text from files or from the cluster, on one line and unable to steer a terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).collect()
}

/// "1.2s", "3m04s"
pub fn seconds(duration: std::time::Duration) -> String {
    match duration.as_secs() {
        0..60 => format!("{:.1}s", duration.as_secs_f64()),
        whole => format!("{}m{:02}s", whole / 60, whole % 60),
    }
}

/// The first few of many names.
pub fn few(names: impl IntoIterator<Item = impl fmt::Display>) -> String {
    first(8, names)
}

/// "a, b and 3 more"
pub fn first(count: usize, names: impl IntoIterator<Item = impl fmt::Display>) -> String {
    let mut names = names.into_iter();
    let shown = printable(&names.by_ref().take(count).map(|name| name.to_string()).collect::<Vec<_>>().join(", "));
    match names.count() {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}

/// "5s ago", "3h ago"
pub fn ago(time: jiff::Timestamp, now: jiff::Timestamp) -> String {
    match now.duration_since(time).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds}s ago"),
        seconds @ ..7200 => format!("{}m ago", seconds / 60),
        seconds @ ..172_800 => format!("{}h ago", seconds / 3600),
        seconds => format!("{}d ago", seconds / 86_400),
    }
}

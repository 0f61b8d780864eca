//! The dashboard and the report in headless Chromium. Without a browser on the `PATH`, these are skipped.

#![allow(clippy::unwrap_used, clippy::print_stdout)]

mod chromium;
mod stories;
#[path = "../support/mod.rs"]
mod support;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

const STORIES: [(&str, fn()); 5] = [
    ("an_install_is_followed_from_waiting_to_active", stories::install),
    ("the_root_cause_is_found_by_keyboard_in_the_dashboard_and_the_report", stories::root_cause),
    ("the_matrix_is_filtered_in_the_dashboard_and_the_report", stories::matrix),
    ("ten_pages_stay_current_and_reconnect", stories::reconnection),
    ("every_view_fits_a_narrow_window_in_light_and_dark", stories::appearance),
];

fn main() -> ExitCode {
    let (arguments, is_missing) = (Arguments::from_args(), chromium::programs().is_none());
    if is_missing && !arguments.list {
        println!("Skipped the browser tests: they need `chromium` and `chromedriver` on the PATH.");
    }
    let trial = |(name, story): (&str, fn())| {
        let run = move || {
            story();
            Ok(())
        };
        Trial::test(name, run).with_ignored_flag(is_missing)
    };
    libtest_mimic::run(&arguments, STORIES.map(trial).into()).exit_code()
}

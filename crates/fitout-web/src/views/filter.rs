//! Narrowing a table by name, label, tag and status. A report's script does the same with the `data-` attributes.

use std::collections::BTreeMap;

use fitout_core::diagnostic::did_you_mean;
use fitout_core::record::Status;
use fitout_core::survey::{Row, Tone, has_pair};
use maud::{Markup, html};

use super::Page;
use crate::route::Route;
use crate::source::Problem;

/// Every row that is not simply Active.
const TROUBLE: &str = "Trouble";
const UNREACHABLE: &str = "Unreachable";

pub(super) struct Filter<'a> {
    route: &'a Route,
    search: String,
    labels: Vec<&'a str>,
    tags: Vec<&'a str>,
    status: Option<&'static str>,
}

/// What a row is counted and filtered as.
pub(super) fn state_of(row: &Row) -> &'static str {
    if row.is_unreachable() { UNREACHABLE } else { row.status.word() }
}

fn states() -> impl Iterator<Item = &'static str> + Clone {
    [TROUBLE].into_iter().chain(Status::ALL.map(Status::word)).chain([UNREACHABLE])
}

fn terms(text: &str) -> Vec<&str> {
    text.split(',').map(str::trim).filter(|term| !term.is_empty()).collect()
}

fn holds(pairs: &BTreeMap<String, String>, term: &str) -> bool {
    has_pair(pairs, term) || (term.contains("!=") && !has_pair(pairs, &term.replacen("!=", "=", 1)))
}

impl<'a> Filter<'a> {
    pub(super) fn new(route: &'a Route) -> Result<Self, Problem> {
        let wanted = Some(route.status.trim()).filter(|word| !word.is_empty());
        let known = |word: &str| {
            let hint = did_you_mean(word, states());
            states()
                .find(|it| it.eq_ignore_ascii_case(word))
                .ok_or(Problem { message: format!("There is no status {word}."), hint })
        };
        let (search, status) = (route.search.trim().to_lowercase(), wanted.map(known).transpose()?);
        Ok(Self { route, search, labels: terms(&route.label), tags: terms(&route.tag), status })
    }

    /// Whether it can leave out some of a cluster's add-ons.
    pub(super) fn narrows_rows(&self) -> bool {
        self.status.is_some() || !self.tags.is_empty()
    }

    /// Of a cluster in the matrix, and of an add-on in one cluster's table.
    pub(super) fn admits(&self, name: &str, labels: &BTreeMap<String, String>) -> bool {
        name.contains(&self.search) && self.labels.iter().all(|label| holds(labels, label))
    }

    pub(super) fn admits_row(&self, row: &Row) -> bool {
        let has_status = |status| if status == TROUBLE { row.tone() != Tone::Good } else { state_of(row) == status };
        // A tag may hold a comma itself.
        let has_tags = self.tags.iter().all(|tag| holds(&row.tags, tag)) || has_pair(&row.tags, self.route.tag.trim());
        self.status.is_none_or(has_status) && has_tags
    }

    /// `subject` is what the names and labels are of.
    pub(super) fn form(&self, page: &Page, subject: &str) -> Markup {
        let route = self.route;
        html! {
            form.filter role="search" action=(route.view.path()) {
                @if let Some(cluster) = page.cluster() { input type="hidden" name="cluster" value=(cluster); }
                label { (subject) input type="search" name="search" value=(route.search) placeholder="part of a name"; }
                label { (subject) " label" input type="search" name="label" value=(route.label) placeholder="env=prod, tier"; }
                label { "Tag" input type="search" name="tag" value=(route.tag) placeholder="team=platform"; }
                label {
                    "Status"
                    select name="status" {
                        option value="" { "Any" }
                        @for state in states() {
                            option value=(state) selected[self.status == Some(state)] { @if state == TROUBLE { "Any trouble" } @else { (state) } }
                        }
                    }
                }
                button { "Filter" }
            }
        }
    }
}

/// For a report's script.
pub(super) fn data(page: &Page, pairs: &BTreeMap<String, String>) -> Option<String> {
    (!page.is_live() && !pairs.is_empty()).then(|| serde_json::json!(pairs).to_string())
}

//! One cluster's add-ons, as a table.

use maud::{Markup, html};

use super::filter::{Filter, data, state_of};
use super::{Page, parts};
use crate::route::View;
use crate::source::Problem;

pub(super) fn view(page: &Page) -> Result<Markup, Problem> {
    let filter = Filter::new(page.route)?;
    let all = page.survey.rows.iter();
    let mut rows: Vec<_> =
        all.filter(|row| filter.admits(row.name.as_str(), &row.labels) && filter.admits_row(row)).collect();
    rows.sort_by_key(|row| row.tone());
    let lines = html! {
        @for row in &rows {
            tr data-name=(row.name) data-labels=[data(page, &row.labels)] data-tags=[data(page, &row.tags)] {
                th scope="row" { a href=(page.to(View::Addon, &row.name)) { (row.name) } }
                td.(parts::class(row.tone())) data-status=(state_of(row)) { (parts::status(row)) }
                td { (parts::or_dash(row.version.as_ref())) }
                td { (parts::or_dash(row.namespace.as_ref())) }
                td.whole { @if let Some(time) = row.modified_at { (page.when(time)) } }
                td { (parts::pairs(&row.tags)) }
                td.gist { @if let Some(issue) = row.issues.first() { p.message { (issue.message) } } }
            }
        }
    };
    Ok(html! {
        h1.unseen { "Add-ons" }
        (filter.form(page, "Add-on"))
        p.quiet.shown { "Add-ons: " output { (rows.len()) } " of " (page.survey.rows.len()) }
        (parts::table("Add-ons", &["Add-on", "Status", "Version", "Namespace", "Changed", "Tags", "First issue"], &lines))
    })
}

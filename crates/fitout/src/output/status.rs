//! Add-ons' status, for people.

use console::{StyledObject, style, truncate_str};
use fitout_core::eks::Summary;
use fitout_core::record::Status;
use fitout_core::survey::{CatalogEntry, Drifted, Row};
use jiff::Timestamp;

use super::{counted, issues, printable, table, titles};

pub(crate) fn word(status: Status) -> StyledObject<Status> {
    match status {
        Status::Active => style(status).green(),
        Status::Creating | Status::Updating | Status::Deleting => style(status).cyan(),
        Status::Waiting | Status::Degraded => style(status).yellow(),
        Status::CreateFailed | Status::UpdateFailed | Status::DeleteFailed => style(status).red(),
    }
}

/// "Active, drifted"
pub(super) fn with_remarks(row: &Row) -> String {
    row.remarks().fold(word(row.status).to_string(), |text, remark| format!("{text}, {remark}"))
}

pub(crate) fn or_dash(text: Option<impl ToString>) -> String {
    text.map_or_else(|| "-".to_owned(), |text| printable(&text.to_string()))
}

fn has_details(row: &Row) -> bool {
    !row.issues.is_empty() || !row.drift.is_empty()
}

pub(crate) fn text(addons: &[&Row]) -> String {
    let mut rows = vec![titles(["NAME", "NAMESPACE", "VERSION", "REVISION", "STATUS", "MODIFIED"])];
    rows.extend(addons.iter().map(|row| {
        vec![
            row.name.to_string(),
            or_dash(row.namespace.as_ref()),
            or_dash(row.version.as_ref()),
            or_dash(Some(row.revision).filter(|revision| *revision > 0)),
            with_remarks(row),
            or_dash(row.modified_at.map(ago)),
        ]
    }));
    let owners: Vec<_> = addons.iter().map(|row| row.owner.as_deref()).collect();
    let publishers: Vec<_> = addons.iter().map(|row| row.publisher.as_deref()).collect();
    for (title, cells) in
        [("OWNER", owners), ("PUBLISHER", publishers)].into_iter().filter(|(_, it)| it.iter().any(Option::is_some))
    {
        let cells = std::iter::once(Some(title)).chain(cells);
        rows.iter_mut().zip(cells).for_each(|(row, cell)| row.push(or_dash(cell)));
    }
    let mut text = table(&rows);
    for row in addons.iter().filter(|row| has_details(row)) {
        text += &format!("\n{}\n{}", style(&row.name).bold(), details(row, "  ", true));
    }
    text
}

/// Where each add-on is from, and its tags.
pub(crate) fn particulars(addons: &[&Row]) -> String {
    let of_addon = |row: &&Row| {
        let mut facts = vec![("Source", row.source.clone())];
        if let Some(CatalogEntry { name, version }) = &row.catalog {
            let market = row.marketplace_information.clone().map(|it| [it.product_id, it.product_url]);
            facts.push(("Catalog entry", Some(format!("{name} {version}"))));
            facts.extend([("Owner", row.owner.clone()), ("Publisher", row.publisher.clone())]);
            facts.push(("Marketplace", market.map(|parts| parts.into_iter().flatten().collect::<Vec<_>>().join(" "))));
        }
        if let Some(Summary { cluster, arn, account, region, status, .. }) = row.eks.clone() {
            facts.extend([("EKS cluster", Some(cluster)), ("Region", region), ("Account", account), ("ARN", arn)]);
            facts.push(("Status in EKS", status.map(|status| status.to_string())));
        }
        let hosted = row.hosting_cluster.as_ref().zip(row.hosting_namespace.as_ref());
        facts.push(("Hosted on", hosted.map(|(cluster, namespace)| format!("{cluster}, in {namespace}"))));
        facts.extend(row.tags.iter().map(|(key, value)| ("Tag", Some(format!("{key}={value}")))));
        let rows: Vec<_> = facts
            .into_iter()
            .filter_map(|(label, text)| Some(vec![format!("  {label}:"), printable(&text?)]))
            .collect();
        (!rows.is_empty()).then(|| format!("\n{}\n{}", style(&row.name).bold(), table(&rows)))
    };
    addons.iter().filter_map(of_addon).collect()
}

/// As much of `text` as fits a terminal, those in trouble first.
pub(crate) fn screenful(mut rows: Vec<&Row>, text: fn(&[&Row]) -> String, (height, width): (u16, u16)) -> String {
    let (room, total) = (usize::from(height).saturating_sub(2), rows.len());
    rows.sort_by_key(|row| row.is_healthy() && row.drift.is_empty());
    let troubled = rows.iter().filter(|row| has_details(row)).count();
    rows.truncate(room.saturating_sub(1 + troubled * 4).max(room / 2));
    let lines: String =
        text(&rows).lines().take(room).map(|line| truncate_str(line, width.into(), "…").into_owned() + "\n").collect();
    format!("{lines}{} of {} shown, at {:.0}\n", rows.len(), counted(total, "add-on"), Timestamp::now())
}

/// An add-on's issues and drift.
pub(crate) fn details(row: &Row, indent: &str, with_hints: bool) -> String {
    let mut text = issues(&row.issues, indent, with_hints);
    for Drifted { resource, field, manager } in &row.drift {
        let what = super::what_drifted(manager.as_deref());
        text += &format!("{indent}{}\n", printable(&format!("Drift: {resource}: {field} {what}")));
    }
    if !row.unreadable.is_empty() {
        text += &format!("{indent}Not judged: {} that could not be read\n", counted(row.unreadable.len(), "object"));
    }
    text
}

pub(crate) fn ago(time: Timestamp) -> String {
    fitout_core::words::ago(time, Timestamp::now())
}

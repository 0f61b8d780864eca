//! Add-ons' status, for people and for programs.

use console::{StyledObject, style, truncate_str};
use fitout_core::catalog::Origin;
use fitout_core::conflict::Drift;
use fitout_core::eks::{Managed, Summary};
use fitout_core::record::Status;
use fitout_engine::AddonStatus;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{counted, issues, printable, table};

pub(crate) fn json(AddonStatus { state, drift, unknown, .. }: &AddonStatus) -> Value {
    let drift = drift.iter().map(
        |(id, drift)| json!({"resource": id.to_string(), "field": drift.path.to_string(), "manager": drift.manager}),
    );
    let publication = state.publication().cloned().unwrap_or_default();
    json!({
        "name": state.name(),
        "namespace": state.namespace,
        "version": state.profile.version,
        "revision": state.revision().map_or(0, |revision| revision.number),
        "status": state.status,
        "hostingCluster": state.host.as_ref().map(|host| &host.name),
        "stack": state.stack,
        "managedBy": state.owner,
        "tags": state.tags,
        "catalog": state.origin.as_ref().map(|origin| json!({"name": origin.name, "version": origin.version})),
        "eks": state.eks.as_ref().map(Managed::summary),
        "owner": publication.owner,
        "publisher": publication.publisher,
        "marketplaceInformation": publication.marketplace_information,
        "createdAt": state.created_at,
        "modifiedAt": state.modified_at,
        "issues": state.issues,
        "drift": drift.collect::<Vec<_>>(),
        "unreadable": unknown.iter().map(ToString::to_string).collect::<Vec<_>>(),
    })
}

pub(crate) fn word(status: Status) -> StyledObject<Status> {
    match status {
        Status::Active => style(status).green(),
        Status::Creating | Status::Updating | Status::Deleting => style(status).cyan(),
        Status::Waiting | Status::Degraded => style(status).yellow(),
        Status::CreateFailed | Status::UpdateFailed | Status::DeleteFailed => style(status).red(),
    }
}

pub(crate) fn text(addons: &[&AddonStatus]) -> String {
    let mut rows = vec![["NAME", "NAMESPACE", "VERSION", "REVISION", "STATUS", "MODIFIED"].map(str::to_owned).to_vec()];
    rows.extend(addons.iter().map(|AddonStatus { state, drift, .. }| {
        let or_dash = |text: Option<String>| text.map_or_else(|| "-".to_owned(), |text| printable(&text));
        vec![
            state.name().to_string(),
            printable(&state.namespace),
            or_dash(state.profile.version.as_ref().map(ToString::to_string)),
            or_dash(state.revision().map(|revision| revision.number.to_string())),
            format!("{}{}", word(state.status), if drift.is_empty() { "" } else { ", drifted" }),
            ago(state.modified_at),
        ]
    }));
    let publications = || addons.iter().map(|addon| addon.state.publication());
    let owners: Vec<_> = publications().map(|it| it?.owner.as_deref()).collect();
    let publishers: Vec<_> = publications().map(|it| it?.publisher.as_deref()).collect();
    for (title, cells) in
        [("OWNER", owners), ("PUBLISHER", publishers)].into_iter().filter(|(_, it)| it.iter().any(Option::is_some))
    {
        let cells = std::iter::once(title).chain(cells.into_iter().map(|cell| cell.unwrap_or("-")));
        rows.iter_mut().zip(cells).for_each(|(row, cell)| row.push(printable(cell)));
    }
    let mut text = table(&rows);
    for addon in addons.iter().filter(|addon| !addon.state.issues.is_empty() || !addon.drift.is_empty()) {
        text += &format!("\n{}\n{}", style(addon.state.name()).bold(), details(addon, "  ", true));
    }
    text
}

/// Where each add-on is from, and its tags.
pub(crate) fn particulars(addons: &[&AddonStatus]) -> String {
    let of_addon = |AddonStatus { state, .. }: &&AddonStatus| {
        let mut facts = Vec::new();
        if let Some(Origin { name, version, publication }) = &state.origin {
            let market = publication.marketplace_information.clone().map(|it| [it.product_id, it.product_url]);
            facts.push(("Catalog entry", Some(format!("{name} {version}"))));
            facts.extend([("Owner", publication.owner.clone()), ("Publisher", publication.publisher.clone())]);
            facts.push(("Marketplace", market.map(|parts| parts.into_iter().flatten().collect::<Vec<_>>().join(" "))));
        }
        if let Some(Summary { cluster, arn, account, region, status, .. }) = state.eks.as_ref().map(Managed::summary) {
            facts.extend([("EKS cluster", Some(cluster)), ("Region", region), ("Account", account), ("ARN", arn)]);
            facts.push(("Status in EKS", status.map(|status| status.to_string())));
        }
        facts.push(("Hosted on", state.host.as_ref().map(|host| format!("{}, in {}", host.name, host.namespace))));
        facts.extend(state.tags.iter().map(|(key, value)| ("Tag", Some(format!("{key}={value}")))));
        let rows: Vec<_> = facts
            .into_iter()
            .filter_map(|(label, text)| Some(vec![format!("  {label}:"), printable(&text?)]))
            .collect();
        (!rows.is_empty()).then(|| format!("\n{}\n{}", style(state.name()).bold(), table(&rows)))
    };
    addons.iter().filter_map(of_addon).collect()
}

/// As much as fits a terminal, those in trouble first.
pub(crate) fn screenful(mut addons: Vec<&AddonStatus>, (height, width): (u16, u16)) -> String {
    let (room, total) = (usize::from(height).saturating_sub(2), addons.len());
    addons.sort_by_key(|addon| addon.state.status == Status::Active && addon.drift.is_empty());
    let troubled = addons.iter().filter(|addon| !addon.state.issues.is_empty() || !addon.drift.is_empty()).count();
    addons.truncate(room.saturating_sub(1 + troubled * 4).max(room / 2));
    let lines: String = text(&addons)
        .lines()
        .take(room)
        .map(|line| truncate_str(line, width.into(), "…").into_owned() + "\n")
        .collect();
    format!("{lines}{} of {} shown, at {:.0}\n", addons.len(), counted(total, "add-on"), Timestamp::now())
}

/// An add-on's issues and drift.
pub(crate) fn details(addon: &AddonStatus, indent: &str, with_hints: bool) -> String {
    let mut text = issues(&addon.state.issues, indent, with_hints);
    for (id, Drift { path, manager }) in &addon.drift {
        let what = super::what_drifted(manager.as_deref());
        text += &format!("{indent}{}\n", printable(&format!("Drift: {id}: {path} {what}")));
    }
    if !addon.unknown.is_empty() {
        text += &format!("{indent}Not judged: {} that could not be read\n", counted(addon.unknown.len(), "object"));
    }
    text
}

pub(crate) fn ago(time: Timestamp) -> String {
    match Timestamp::now().duration_since(time).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds}s ago"),
        seconds @ ..7200 => format!("{}m ago", seconds / 60),
        seconds @ ..172_800 => format!("{}h ago", seconds / 3600),
        seconds => format!("{}d ago", seconds / 86_400),
    }
}

use clap::Args;
use console::style;
use fitout_core::addon::AddonName;
use fitout_core::catalog::{Catalog, Entry, Misfit, Offer, Platform, Publication, default_of};
use fitout_core::record::State;
use fitout_core::version::Version;
use fitout_engine::{Error, Fit, load, open_catalog};
use serde_json::{Value, json};

use super::eks_catalog::EksCatalog;
use crate::Exit;
use crate::app::App;
use crate::options::{Format, Lookup, Output};
use crate::output::{counted, print, print_json, printable, say, table, titles};

#[derive(Args)]
pub(crate) struct Versions {
    /// An add-on in the catalog; without it, all are listed
    name: Option<AddonName>,
    #[command(flatten)]
    lookup: Lookup,
    /// List those that do not fit, too
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    output: Output,
}

struct Row<'a> {
    entry: &'a Entry,
    misfit: Option<Misfit>,
    is_default: bool,
    is_installed: bool,
}

impl Versions {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        let Lookup { cluster, catalogs, described, .. } = &self.lookup;
        let documents = app.read(load::read, &self.lookup.paths(), catalogs).await?;
        if let Some(eks) = EksCatalog::open(app, &documents, &self.lookup, self.name.as_ref()).await? {
            return eks.print_versions(self.output.output).await.map(|()| Exit::Done);
        }
        let catalog = open_catalog(&app.workshop, &documents, self.name.as_slice()).await?;
        let offers = self.name.as_ref().map(|name| catalog.versions(name)).transpose().map_err(Error::from)?;
        let (session, described) =
            (app.consult(&documents, cluster.as_deref(), described).await?, described.platform());
        let fit = session.as_deref().map_or(Fit::Described(&described), Fit::Live);
        let (platform, installed) = tokio::try_join!(fit.platform(&catalog), fit.installed())?;
        let installed: Vec<_> = installed.values().filter_map(installed_entry).collect();
        match offers {
            Some(offers) => self.versions(offers, &platform, &installed)?,
            None => self.addons(&catalog, &platform, &installed)?,
        }
        Ok(Exit::Done)
    }

    fn versions(
        &self,
        offers: &[Offer],
        platform: &Platform,
        installed: &[(&AddonName, &Version)],
    ) -> std::io::Result<()> {
        let default = default_of(offers, platform);
        let rows = offers.iter().map(Offer::entry).enumerate().map(|(index, entry)| Row {
            entry,
            misfit: entry.misfit(platform),
            is_default: default == Some(index),
            is_installed: installed.contains(&(&entry.name, &entry.version)),
        });
        let rows: Vec<_> = rows.filter(|row| self.all || row.misfit.is_none() || row.is_installed).collect();
        if self.output.output == Format::Json {
            let versions: Vec<_> = rows.iter().map(Row::json).collect();
            return print_json(
                &json!({"name": self.name, "kubernetesVersion": platform.kubernetes, "versions": versions}),
            );
        }
        if !rows.is_empty() {
            let head = titles(["VERSION", "KUBERNETES", "ARCHITECTURES", ""]);
            print(&table(&std::iter::once(head).chain(rows.iter().map(Row::cells)).collect::<Vec<_>>()))?;
        }
        if let Some(Row { entry, .. }) = rows.iter().find(|row| row.is_default).or(rows.first()) {
            let Publication { owner, publisher, marketplace_information: sold } = &entry.publication;
            let product = sold.as_ref().and_then(|it| it.product_url.clone().or(it.product_id.clone()));
            let facts =
                [("About", &entry.description), ("Owner", owner), ("Publisher", publisher), ("Marketplace", &product)];
            facts
                .iter()
                .filter_map(|(label, text)| Some(format!("{label}: {}", printable(text.as_ref()?))))
                .for_each(|line| say(&line));
        }
        if let hidden @ 1.. = offers.len() - rows.len() {
            say(&format!("{} not shown, for not fitting this cluster; --all says why.", counted(hidden, "version")));
        }
        Ok(())
    }

    fn addons(
        &self,
        catalog: &Catalog,
        platform: &Platform,
        installed: &[(&AddonName, &Version)],
    ) -> std::io::Result<()> {
        let installed: std::collections::BTreeMap<_, _> = installed.iter().copied().collect();
        let (mut list, mut rows) = (Vec::new(), vec![titles(["NAME", "DEFAULT", "INSTALLED", "DESCRIPTION"])]);
        for (name, offers) in catalog.all() {
            let default = default_of(offers, platform).map(|index| &offers[index].entry().version);
            let description = offers.iter().find_map(|offer| offer.entry().description.as_deref());
            let installed = installed.get(name).copied();
            let cell = |version: Option<&Version>| version.map_or("-".to_owned(), Version::to_string);
            list.push(json!({"name": name, "default": default, "installed": installed, "description": description}));
            rows.push(vec![
                name.to_string(),
                cell(default),
                cell(installed),
                printable(description.unwrap_or_default()),
            ]);
        }
        match self.output.output {
            Format::Json => print_json(&json!({"kubernetesVersion": platform.kubernetes, "addons": list})),
            Format::Text => print(&table(&rows)),
        }
    }
}

/// One that came from no catalog counts under its own name.
fn installed_entry(state: &State) -> Option<(&AddonName, &Version)> {
    state.revision()?;
    state
        .origin
        .as_ref()
        .map(|it| (&it.name, &it.version))
        .or_else(|| Some((state.name(), state.profile.version.as_ref()?)))
}

impl Row<'_> {
    fn json(&self) -> Value {
        let Entry { version, compatibilities, architectures, publication, .. } = self.entry;
        json!({
            "version": version,
            "default": self.is_default,
            "installed": self.is_installed,
            "fits": self.misfit.is_none(),
            "compatibilities": compatibilities,
            "architectures": architectures,
            "owner": publication.owner,
            "publisher": publication.publisher,
            "marketplaceInformation": publication.marketplace_information,
        })
    }

    fn cells(&self) -> Vec<String> {
        let or_any =
            |words: Vec<String>| if words.is_empty() { "any".to_owned() } else { printable(&words.join(", ")) };
        let marks = [
            self.is_default.then(|| style("default".to_owned()).green()),
            self.is_installed.then(|| style("installed".to_owned()).cyan()),
            self.misfit.as_ref().map(|misfit| style(format!("does not support {misfit}")).yellow()),
        ];
        vec![
            self.entry.version.to_string(),
            or_any(self.entry.compatibilities.iter().map(|it| it.cluster_version.to_string()).collect()),
            or_any(self.entry.architectures.iter().map(ToString::to_string).collect()),
            marks.iter().flatten().map(ToString::to_string).collect::<Vec<_>>().join(", "),
        ]
    }
}

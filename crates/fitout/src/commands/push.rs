use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use fitout_core::addon::Timeout;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::survey::{Outlook, Standing};
use fitout_core::yaml;
use fitout_engine::{Error, load};
use fitout_hub::client::{Hub, Parcel, PushOptions, Rehearsal, Target};
use serde_json::json;

use crate::Exit;
use crate::app::App;
use crate::options::{Catalogs, Namespace, dns_label, label, lock_file_of};
use crate::output::{self, counted, print, print_json, printable, say};

#[derive(Args)]
pub(crate) struct Push {
    /// Files or folders of documents, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    namespace: Namespace,
    /// The Cluster for the Addons that name none
    #[arg(long, value_name = "NAME", conflicts_with = "selector")]
    cluster: Option<String>,
    /// The labels of the Clusters for the Addons that name none; can be repeated
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = label)]
    selector: Vec<(String, String)>,
    /// The name of the set that these files are
    #[arg(long, value_name = "NAME", value_parser = dns_label)]
    stack: Option<String>,
    /// Remove the stack's objects that have left the files, which uninstalls those add-ons
    #[arg(long, requires = "stack", conflicts_with = "output")]
    prune: bool,
    /// Take add-ons from the command line, or from another stack
    #[arg(long)]
    take_over: bool,
    #[command(flatten)]
    catalogs: Catalogs,
    /// The lock file, in place of fitout.lock in the folder of the first PATH
    #[arg(long, value_name = "FILE")]
    lock_file: Option<PathBuf>,
    /// Follow the Addons until they are ready or stalled
    #[arg(long, conflicts_with = "output")]
    wait: bool,
    /// How long --wait waits
    #[arg(long, value_name = "DURATION", default_value = "30m")]
    timeout: Timeout,
    /// Print the objects for kubectl or a GitOps tool, in place of sending them
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Yaml,
    Json,
}

pub(super) fn target(cluster: &Option<String>, selector: &[(String, String)]) -> Option<Target> {
    let selector = (!selector.is_empty()).then(|| Target::Selector(selector.iter().cloned().collect()));
    selector.or(cluster.clone().map(Target::Cluster))
}

/// What `push` and `plan --hub` both start with.
pub(super) async fn rehearse(
    app: &App,
    (paths, catalogs): (&[PathBuf], &Catalogs),
    namespace: &Namespace,
    options: &PushOptions,
) -> anyhow::Result<(Hub, Rehearsal)> {
    // Files with no Addon are more likely the wrong files than an order to uninstall everything.
    let documents = app.read(if options.prune { load::load } else { load::read }, paths, catalogs).await?;
    let hub = app.hub(&Namespace { given: Some(Parcel::namespace(&documents, namespace.given.as_deref())?) }).await?;
    let rehearsal = hub.rehearse(&app.workshop, documents, options).await?;
    app.display.finish();
    rehearsal.parcel.notes.iter().for_each(|note| say(&format!("note: {}", printable(note))));
    Ok((hub, rehearsal))
}

impl Push {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        let options = PushOptions {
            stack: self.stack.clone(),
            prune: self.prune,
            take_over: self.take_over,
            target: target(&self.cluster, &self.selector),
            lock_file: self.lock_file.clone().or_else(|| lock_file_of(&self.paths)),
        };
        if let Some(format) = self.output {
            return self.print(app, &options, format).await;
        }
        let (hub, rehearsal) = rehearse(app, (&self.paths, &self.catalogs), &self.namespace, &options).await?;
        hub.push(&rehearsal).await?;
        print(&output::fleet::pushed(&rehearsal.changes, &hub.namespace))?;
        if self.wait { wait(&hub, &rehearsal, self.timeout.0).await } else { Ok(Exit::Done) }
    }

    async fn print(&self, app: &App, options: &PushOptions, format: Format) -> anyhow::Result<Exit> {
        let documents = app.read(load::read, &self.paths, &self.catalogs).await?;
        let namespace = Parcel::namespace(&documents, self.namespace.given.as_deref())?;
        let parcel = Parcel::offline(&app.workshop, &documents, &namespace, options).await?;
        app.display.finish();
        parcel.notes.iter().for_each(|note| say(&format!("note: {}", printable(note))));
        let objects = parcel.objects();
        match format {
            Format::Json => print_json(&json!({"apiVersion": "v1", "kind": "List", "items": objects}))?,
            Format::Yaml => objects.iter().try_for_each(|it| print(&format!("---\n{}", yaml::to_string(it))))?,
        }
        Ok(Exit::Done)
    }
}

async fn wait(hub: &Hub, pushed: &Rehearsal, timeout: Duration) -> anyhow::Result<Exit> {
    let (mut said, mut open) = (BTreeMap::new(), Vec::new());
    let hear = |standings: &[Standing]| {
        for standing in standings.iter().filter(|standing| standing.is_current) {
            let line = printable(&format!("{}: {}", standing.name, standing.message()));
            if said.insert(standing.name.clone(), line.clone()).as_ref() != Some(&line) {
                say(&line);
            }
        }
        open = standings.iter().filter(|it| it.outlook() != Outlook::Ready).cloned().collect();
    };
    let is_late = tokio::time::timeout(timeout, hub.await_push(pushed, hear)).await.ok().transpose()?.is_none();
    if open.is_empty() && !is_late {
        say("Every add-on is as the files say.");
        return Ok(Exit::Done);
    }
    open.iter().for_each(|standing| say(output::fleet::trouble(standing).trim_end()));
    let how = if is_late { format!("not ready after {}", Timeout(timeout)) } else { "stalled".to_owned() };
    let name = open.first().map_or("NAME", |standing| &standing.name);
    let problem = Diagnostic::new(format!("the files are on the hub, with {} {how}", counted(open.len(), "add-on")));
    Err(Error::Unavailable(vec![problem.hint(format!("see `fitout why {name} --hub -n {}`", hub.namespace))]).into())
}

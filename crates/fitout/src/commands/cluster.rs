use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};
use fitout_core::addon::Timeout;
use fitout_core::digest::Digest;
use fitout_engine::Access;
use fitout_hub::client::{Hub, Invitee, Registration};

use crate::Exit;
use crate::app::App;
use crate::options::{Format, Namespace, Output, https, label};
use crate::output::{self, counted, print, print_json, printable, say};

#[derive(Args)]
pub(crate) struct Cluster {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    namespace: Namespace,
}

#[derive(Subcommand)]
enum Action {
    /// Give the hub an account on a cluster, and register it; run again, it replaces the token
    Add(Add),
    /// Print an invitation for `fitout agent install`, for a cluster that the hub cannot reach
    Invite(Invite),
    /// Let the agent that asks to join have the cluster's work
    Accept {
        #[command(flatten)]
        cluster: Awaited,
        /// Accept no other than this one, which `fitout agent install` printed
        #[arg(long, value_name = "DIGEST")]
        fingerprint: Option<Digest>,
    },
    /// End the tokens of a cluster's agent and its invitations; nothing is uninstalled
    Revoke(Awaited),
    /// List the hub's clusters
    List(Output),
    /// Make the hub forget a cluster, and end its account there; nothing is uninstalled
    Remove {
        #[arg(value_parser = object_name)]
        name: String,
    },
}

#[derive(Args)]
struct Add {
    /// What the hub is to call it
    #[arg(value_parser = object_name)]
    name: String,
    /// The kubeconfig of an administrator of that cluster, in place of the hub's
    #[arg(long, value_name = "FILE")]
    from_kubeconfig: Option<PathBuf>,
    /// Its context; with neither flag, the Cluster's `context` or else NAME
    #[arg(long, value_name = "NAME")]
    from_context: Option<String>,
    /// The address by which the hub reaches it, if that is not the kubeconfig's
    #[arg(long, value_name = "URL", value_parser = https)]
    server: Option<String>,
    /// A label for selectors; can be repeated
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = label)]
    label: Vec<(String, String)>,
}

#[derive(Args)]
struct Awaited {
    /// What the hub calls the cluster
    #[arg(value_parser = object_name)]
    name: String,
    /// How long to wait for the hub or the agent
    #[arg(long, value_name = "DURATION", default_value = "2m")]
    timeout: Timeout,
}

#[derive(Args)]
struct Invite {
    #[command(flatten)]
    cluster: Awaited,
    /// The address by which the cluster reaches the hub, if that is not the kubeconfig's
    #[arg(long, value_name = "URL", value_parser = https)]
    server: Option<String>,
    /// How long the invitation is valid, from 10m up
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = lifetime)]
    ttl: Duration,
    /// A label for selectors; can be repeated
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = label)]
    label: Vec<(String, String)>,
    /// For a cluster that the hub has reached by a kubeconfig so far
    #[arg(long)]
    switch: bool,
}

fn lifetime(text: &str) -> Result<Duration, &'static str> {
    let lifetime = text.parse().ok().map(|it: Timeout| it.0).filter(|it| *it >= Duration::from_secs(600));
    lifetime.ok_or("write it like `30m`; Kubernetes gives a token at least 10m, and an invitation has at most 7d")
}

fn object_name(text: &str) -> Result<String, &'static str> {
    let is_valid = text.len() <= 200 && text.split('.').all(fitout_core::addon::is_dns_label);
    is_valid.then(|| text.to_owned()).ok_or("a name has up to 200 lower-case letters, digits, `-` and `.`")
}

impl Cluster {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        let hub = app.hub(&self.namespace).await?;
        match self.action {
            Action::Add(add) => add.run(app, &hub).await?,
            Action::Invite(invite) => invite.run(app, &hub).await?,
            Action::Accept { cluster: Awaited { name, timeout }, fingerprint } => {
                let (fingerprint, trouble) = hub.accept(&name, fingerprint, timeout.0).await?;
                say(&format!("Accepted the agent {} for {name}.", fingerprint.as_str()));
                if let Some(trouble) = trouble {
                    say(&printable(&format!("The cluster is not ready: {trouble}")));
                    return Ok(Exit::Failed);
                }
            }
            Action::Revoke(Awaited { name, timeout }) => {
                hub.revoke(&name, timeout.0).await?;
                say(&format!("Revoked the agent of {name}. Its add-ons keep running, and nothing repairs them."));
            }
            Action::List(Output { output: format }) => {
                let survey = hub.survey(None, &[]).await?;
                match format {
                    Format::Json => print_json(&output::fleet::clusters_json(&survey))?,
                    Format::Text if survey.clusters.is_empty() => say(&format!(
                        "The hub has no Cluster in {}; `fitout cluster add` registers one.",
                        hub.namespace
                    )),
                    Format::Text => print(&output::fleet::clusters(&survey))?,
                }
            }
            Action::Remove { name } => {
                let removed = hub.unregister(&name).await?;
                say(&format!("Removed {name} from the hub. Nothing was uninstalled."));
                if !removed.addons.is_empty() {
                    let (count, names) = (counted(removed.addons.len(), "add-on"), output::few(&removed.addons));
                    say(&format!("It keeps {count} ({names}); `fitout apply --take-over` manages them from here on."));
                }
                removed.notes.iter().for_each(|note| say(&format!("note: {}", printable(note))));
            }
        }
        Ok(Exit::Done)
    }
}

impl Invite {
    async fn run(self, app: &App, hub: &Hub) -> anyhow::Result<()> {
        let Self { cluster: Awaited { name, timeout }, server, ttl, label, switch } = self;
        let invitee = Invitee { name, labels: label.into_iter().collect(), server, lifetime: ttl, may_switch: switch };
        let invitation = hub.invite(invitee, (&app.workshop, &app.access()), timeout.0).await?;
        print(&invitation.to_yaml()?)?;
        // As a comment, it does no harm where both streams go to the file.
        say(&format!(
            "# Invited {} until {:.0}. Keep the invitation secret, and pass it to `fitout agent install` on that cluster.",
            invitation.cluster, invitation.expires_at
        ));
        Ok(())
    }
}

impl Add {
    async fn run(self, app: &App, hub: &Hub) -> anyhow::Result<()> {
        let Self { name, from_kubeconfig, from_context, server, label } = self;
        let names_member = from_kubeconfig.is_some() || from_context.is_some();
        let kubeconfig = from_kubeconfig.or(app.access().kubeconfig);
        let member = Access { kubeconfig, context: from_context, ..Access::default() };
        let labels = label.into_iter().collect();
        let registered =
            hub.register(Registration { name: name.clone(), member, names_member, server, labels }).await?;
        registered.notes.iter().for_each(|note| say(&format!("note: {}", printable(note))));
        let what = if registered.is_rotation { "Replaced the token for" } else { "Registered" };
        say(&printable(&format!("{what} {name}, at {}, in the namespace {}.", registered.server, hub.namespace)));
        Ok(())
    }
}

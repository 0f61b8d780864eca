use clap::{Args, ValueEnum};
use fitout_core::addon::API_VERSION;
use fitout_core::config::images::Image;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::eks::Allowance;
use fitout_core::fleet::HUB_NAMESPACE;
use fitout_core::record::State;
use fitout_core::yaml;
use fitout_engine::Error;
use fitout_engine::load::Documents;
use fitout_engine::{Fit, ResolveOptions};
use serde_json::{Value, json};

use super::objects::{self, Deployed};
use crate::Exit;
use crate::app::App;
use crate::options::{self, Change, dns_label, https};
use crate::output::{print, summary};

#[derive(Args)]
pub(crate) struct Install {
    /// The image that you built from Fitout's Dockerfile
    #[arg(long, value_name = "REF")]
    image: Image,
    /// Where the hub runs and keeps its Leases
    #[arg(short, long, value_name = "NAME", default_value = HUB_NAMESPACE, value_parser = dns_label)]
    namespace: String,
    /// Add pods for the clusters labelled fitout.dev/shard=NAME to a hub that is installed
    #[arg(long, value_name = "NAME", value_parser = objects::shard_name)]
    shard: Option<String>,
    /// One works, and the others stand by
    #[arg(long, value_name = "COUNT", default_value_t = 2)]
    replicas: u16,
    /// Bind cluster-admin, so that the hub can install add-ons on the cluster where it runs
    #[arg(long, conflicts_with = "shard")]
    own_cluster: bool,
    /// The address by which add-ons with `hubAccess` reach the hub from other clusters
    #[arg(long, value_name = "URL", value_parser = https)]
    server: Option<String>,
    /// An IAM role that the Clusters of a namespace may name in `spec.eks.roleARN`; can be repeated
    #[arg(long, value_name = "NAMESPACE=ARN")]
    aws_role: Vec<Allowance>,
    #[command(flatten)]
    change: Change,
    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    /// Print the objects, and install nothing
    Yaml,
}

impl Install {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        let hub = Deployed {
            image: &self.image,
            namespace: &self.namespace,
            shard: self.shard.as_deref(),
            replicas: self.replicas,
            own_cluster: self.own_cluster,
            server: self.server.as_deref(),
            aws_roles: &self.aws_role,
        };
        let manifests: String = hub.objects().iter().map(|it| format!("---\n{}", yaml::to_string(it))).collect();
        let format = match self.output {
            Format::Text => options::Format::Text,
            Format::Json => options::Format::Json,
            Format::Yaml => return Ok(print(&manifests).map(|()| Exit::Done)?),
        };
        let mut documents = Documents::default();
        documents.replace_addons(&addon(&hub, &manifests).to_string());
        let session = app.session().await?;
        check_place(&hub, Fit::Live(&session).installed().await?.get(objects::NAME))?;
        let loaded = app.resolve(&documents, &ResolveOptions::default(), Fit::Live(&session)).await?;
        let report = fitout_engine::apply(&session, &app.workshop, &loaded, &self.change.options(), None).await?;
        summary::conclude(app, &session, &report, format)
    }
}

/// The shards run under the account of the hub that is `installed`, and all keep their Leases beside it.
fn check_place(hub: &Deployed, installed: Option<&State>) -> Result<(), Error> {
    let problem = match installed.map(|state| &state.namespace) {
        Some(there) if there != hub.namespace => Diagnostic::new(format!(
            "the hub is installed in the namespace {there}"
        ))
        .hint(format!("pass `--namespace {there}`; to move it, first run `fitout delete {} --cascade`", objects::NAME)),
        None if hub.shard.is_some() => {
            Diagnostic::new("a shard needs a hub, and none is installed").hint("first install one without --shard")
        }
        _ => return Ok(()),
    };
    Err(problem.into())
}

fn addon(hub: &Deployed, manifests: &str) -> Value {
    json!({
        "apiVersion": API_VERSION,
        "kind": "Addon",
        "metadata": {"name": hub.name()},
        "spec": {
            "namespace": hub.namespace,
            "version": env!("CARGO_PKG_VERSION"),
            "source": {"manifests": {"inline": manifests}},
            "requires": Vec::from_iter(hub.shard.map(|_| json!({"name": objects::NAME}))),
        },
    })
}

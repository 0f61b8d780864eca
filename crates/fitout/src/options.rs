//! Options that several commands share.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use fitout_core::addon::{AddonName, Timeout, is_dns_label};
use fitout_core::catalog::{Architecture, Location, Platform};
use fitout_core::conflict::Mode;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::lock;
use fitout_core::version::Version;
use fitout_engine::{ApplyOptions, ResolveOptions};

use crate::eks::EksOptions;
use crate::folder;

#[derive(Args, Clone)]
#[command(next_help_heading = "Cluster")]
pub(crate) struct ClusterOptions {
    /// The kubeconfig file, in place of $KUBECONFIG or ~/.kube/config
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context, in place of the current one
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
    /// The context of a hosting cluster, in place of the one that its Cluster gives; can be repeated
    #[arg(long, global = true, value_name = "CLUSTER=CONTEXT", value_parser = hosting_context)]
    pub hosting_context: Vec<(String, String)>,
    /// Act as this user or service account
    #[arg(long = "as", global = true, value_name = "USER")]
    pub as_user: Option<String>,
    /// Act as a member of this group; can be repeated
    #[arg(long, global = true, value_name = "GROUP", requires = "as_user")]
    pub as_group: Vec<String>,
    /// The namespace that holds Fitout's records and lock
    #[arg(long, global = true, value_name = "NAME", default_value = "fitout-system", value_parser = dns_label)]
    pub state_namespace: String,
    /// How long to wait for another run to finish
    #[arg(long, global = true, value_name = "DURATION", default_value = "5m", value_parser = patience)]
    pub lock_timeout: Duration,
    #[command(flatten)]
    pub eks: EksOptions,
}

#[derive(Args)]
pub(crate) struct Files {
    /// Files or folders of Addon documents, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Only this add-on, and those it requires that are not in place; can be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub only: Vec<AddonName>,
    /// The Cluster document to use; only its context is then accepted
    #[arg(long, value_name = "NAME")]
    pub cluster: Option<String>,
    #[command(flatten)]
    pub catalogs: Catalogs,
    /// Let the lock file's pins move: all, or with =NAME,... just those
    #[arg(long, value_name = "NAME", num_args = 0..=1, require_equals = true, value_delimiter = ',')]
    pub update: Option<Vec<AddonName>>,
    /// Refuse anything that the lock file does not pin
    #[arg(long, conflicts_with = "update")]
    locked: bool,
    /// The lock file, in place of fitout.lock in the folder of the first PATH
    #[arg(long, value_name = "FILE")]
    lock_file: Option<PathBuf>,
}

impl Files {
    /// `--update NAME` is `--update` and a PATH, which would move every pin.
    pub(crate) fn check_update(&self, is_addon: impl Fn(&str) -> bool) -> Result<(), Diagnostic> {
        let next = std::env::args_os().skip_while(|argument| argument != "--update").nth(1);
        let Some(name) = next.and_then(|it| it.into_string().ok()).filter(|it| it.split(',').all(&is_addon)) else {
            return Ok(());
        };
        Err(Diagnostic::new(format!("`--update {name}` would move every pin"))
            .hint(format!("write --update={name}, or put the folder before --update")))
    }

    pub(crate) fn resolve_options(&self) -> ResolveOptions {
        ResolveOptions {
            cluster: self.cluster.clone(),
            lock_file: self.lock_file.clone().or_else(|| lock_file_of(&self.paths)),
            update: self.update.as_ref().map(|names| if names.is_empty() { &self.only } else { names }).cloned(),
            locked: self.locked,
            ..ResolveOptions::default()
        }
    }
}

#[derive(Args)]
pub(crate) struct Catalogs {
    /// A catalog, ahead of those in the files: a folder, GIT-URL[#REF[:PATH]], oci://HOST/NAME:TAG or `starter`
    #[arg(long = "catalog", value_name = "LOCATION")]
    pub locations: Vec<Location>,
}

pub(crate) fn lock_file_of(paths: &[PathBuf]) -> Option<PathBuf> {
    let first = paths.first()?;
    let file = if first.is_dir() { first.join(lock::FILE_NAME) } else { first.with_file_name(lock::FILE_NAME) };
    (first.is_dir() || first.is_file()).then(|| fitout_engine::load::tidy(&file))
}

/// Where to look an add-on up, and for which cluster.
#[derive(Args)]
pub(crate) struct Lookup {
    /// Files or folders with catalogs or their entries; by default this folder, if it has a fitout.yaml
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// As PATH
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
    /// The Cluster document to use
    #[arg(long, value_name = "NAME")]
    pub cluster: Option<String>,
    /// Look in the catalog of Amazon EKS, as for an Addon with `source.eks`
    #[arg(long)]
    pub eks: bool,
    #[command(flatten)]
    pub catalogs: Catalogs,
    #[command(flatten)]
    pub described: Described,
}

impl Lookup {
    pub(crate) fn paths(&self) -> Vec<PathBuf> {
        let given: Vec<_> = self.paths.iter().chain(&self.dir).cloned().collect();
        if given.is_empty() && Path::new(folder::MAIN_FILE).is_file() { vec![".".into()] } else { given }
    }
}

/// A cluster that is described, in place of being asked.
#[derive(Args)]
pub(crate) struct Described {
    /// The Kubernetes version to choose versions for, render for and check against
    #[arg(long, value_name = "VERSION", value_parser = kubernetes)]
    pub kube_version: Option<Version>,
    /// The architectures of its nodes, such as amd64,arm64
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    arch: Vec<Architecture>,
}

impl Described {
    pub(crate) fn platform(&self) -> Platform {
        Platform { kubernetes: self.kube_version.clone(), architectures: self.arch.iter().cloned().collect() }
    }

    pub(crate) fn is_given(&self) -> bool {
        self.kube_version.is_some() || !self.arch.is_empty()
    }
}

#[derive(Args)]
pub(crate) struct Offline {
    #[command(flatten)]
    pub files: Files,
    #[command(flatten)]
    pub described: Described,
}

/// How a revision is applied.
#[derive(Args)]
pub(crate) struct Change {
    /// How long an add-on may take from its own start, unless it states a timeout [default: 5m, or its component's]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Timeout>,
    /// The conflict mode, in place of each add-on's own
    #[arg(long, value_name = "MODE", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(["None", "Overwrite", "Preserve"]).try_map(|it| it.parse::<Mode>()))]
    resolve_conflicts: Option<Mode>,
    /// Let pruning delete CRDs, namespaces, volume claims and objects marked keep
    #[arg(long)]
    purge: bool,
    /// Let a CRD drop fields that its objects use
    #[arg(long)]
    accept_data_loss: bool,
    /// Take add-ons from another stack, or from a hub
    #[arg(long)]
    take_over: bool,
}

impl Change {
    pub(crate) fn options(&self) -> ApplyOptions {
        let &Self { timeout, resolve_conflicts, purge, accept_data_loss, take_over } = self;
        let timeout = timeout.map(|given| given.0);
        ApplyOptions { timeout, resolve_conflicts, purge, accept_data_loss, take_over, ..ApplyOptions::default() }
    }
}

#[derive(Args)]
pub(crate) struct Namespace {
    /// The namespace on the hub [default: fitout-system]
    #[arg(short = 'n', long = "namespace", global = true, value_name = "NAME", value_parser = dns_label)]
    pub given: Option<String>,
}

/// For a command that works on one cluster unless it is told otherwise.
#[derive(Args)]
pub(crate) struct OnHub {
    /// Take the cluster for a hub, and work across its clusters; -n implies it
    #[arg(long)]
    hub: bool,
    #[command(flatten)]
    pub namespace: Namespace,
}

impl OnHub {
    pub(crate) fn is_given(&self) -> bool {
        self.hub || self.namespace.given.is_some()
    }
}

#[derive(Args)]
pub(crate) struct Output {
    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: Format,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

pub(crate) fn dns_label(text: &str) -> Result<String, fitout_core::addon::InvalidName> {
    is_dns_label(text).then(|| text.to_owned()).ok_or(fitout_core::addon::InvalidName)
}

pub(crate) fn label(text: &str) -> Result<(String, String), &'static str> {
    let pair =
        text.split_once('=').filter(|(key, value)| !key.is_empty() && !key.ends_with('!') && !value.contains('='));
    pair.map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("write it like env=prod")
}

fn hosting_context(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(cluster, context)| !cluster.is_empty() && !context.is_empty());
    pair.map(|(cluster, context)| (cluster.to_owned(), context.to_owned()))
        .ok_or("write it like management=admin@management")
}

fn kubernetes(text: &str) -> Result<Version, &'static str> {
    Version::of_cluster(text).ok().filter(|it| it.major() == 1 && text.contains('.')).ok_or("write it like `1.34`")
}

fn patience(text: &str) -> Result<Duration, fitout_core::addon::InvalidTimeout> {
    match text {
        "0" | "0s" => Ok(Duration::ZERO),
        _ => text.parse().map(|Timeout(duration)| duration),
    }
}

pub(crate) fn https(text: &str) -> Result<String, &'static str> {
    let is_valid = text.strip_prefix("https://").is_some_and(|rest| !rest.is_empty() && !rest.contains([' ', '@']));
    is_valid.then(|| text.trim_end_matches('/').to_owned()).ok_or("write it like https://10.0.0.1:6443")
}

//! One file a command.

mod add;
mod agent;
mod apply;
mod check;
mod cluster;
mod completions;
mod delete;
mod eks_catalog;
mod graph;
mod history;
mod hub;
mod images;
mod import;
mod init;
mod lock;
mod plan;
mod pull;
mod push;
mod render;
mod report;
mod rollback;
mod rollout;
mod sandbox;
mod schema;
mod status;
mod tools;
mod ui;
mod versions;
mod why;

use clap::Subcommand;

use crate::Exit;
use crate::app::App;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Bring a cluster to what the files say, as fast as the dependencies allow
    Apply(apply::Apply),
    /// Show what apply would change, field by field, without writing
    Plan(plan::Plan),
    /// Validate and render the files, without a cluster
    Check(check::Check),
    /// Print the objects that the files render to, hooks too
    Render(render::Render),
    /// Draw the order in which the add-ons start
    Graph(graph::Graph),
    /// List a cluster's add-ons and their health
    Status(status::Status),
    /// Follow an add-on's trouble to its root
    Why(why::Why),
    /// List an add-on's revisions
    History(history::History),
    /// Serve a live dashboard of a cluster or a hub, on loopback
    Ui(ui::Ui),
    /// Write the dashboard's views to one HTML file
    Report(report::Report),
    /// Apply an earlier revision of an add-on again
    Rollback(rollback::Rollback),
    /// Remove add-ons from a cluster, dependants first
    Delete(delete::Delete),
    /// Start a folder of add-ons
    Init(init::Init),
    /// Write Addons for catalog entries, and for what they require
    Add(add::Add),
    /// Turn another tool's definitions into Fitout's documents
    Import(import::Import),
    /// List the versions in the catalog that fit a cluster
    Versions(versions::Versions),
    /// Print the JSON Schema of an add-on's values, or of Fitout's documents
    Schema(schema::Schema),
    /// Pin what floats in fitout.lock, or move the pins with --update
    Lock(lock::Lock),
    /// Download the sources and programs that --offline needs
    Pull(pull::Pull),
    /// List the images, and what a DeploymentConfig makes of them
    Images(images::Images),
    /// Run a controller that keeps add-ons healthy on many clusters
    #[command(subcommand)]
    Hub(hub::Hub),
    /// Run a hub's worker on a cluster that the hub cannot reach
    #[command(subcommand)]
    Agent(agent::Agent),
    /// Send files to a hub, or print them as objects for a GitOps tool
    Push(push::Push),
    /// Register clusters with a hub
    Cluster(cluster::Cluster),
    /// Follow and steer a change through a hub's clusters
    Rollout(rollout::Rollout),
    /// Keep a throwaway cluster for further commands
    #[command(subcommand)]
    Sandbox(sandbox::Sandbox),
    /// Manage the programs that Fitout runs
    #[command(subcommand)]
    Tools(tools::Tools),
    /// Print completions for a shell
    Completions(completions::Completions),
}

impl Command {
    pub(crate) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        if matches!(self, Self::Hub(_) | Self::Agent(_) | Self::Cluster(_)) {
            app.eks().refuse_for("a hub or an agent").map_err(fitout_engine::Error::from)?;
        }
        match self {
            Self::Apply(command) => command.run(app).await,
            Self::Plan(command) => command.run(app).await,
            Self::History(command) => app.stoppable(command.run(app)).await,
            Self::Ui(command) => command.run(app).await,
            Self::Report(command) => app.stoppable(command.run(app)).await,
            Self::Rollback(command) => command.run(app).await,
            Self::Check(command) => command.run(app).await,
            Self::Render(command) => command.run(app).await,
            Self::Graph(command) => command.run(app).await,
            Self::Status(command) => command.run(app).await,
            Self::Why(command) => app.stoppable(command.run(app)).await,
            Self::Delete(command) => command.run(app).await,
            Self::Init(command) => app.stoppable(command.run(app)).await,
            Self::Add(command) => app.stoppable(command.run(app)).await,
            Self::Import(command) => app.stoppable(command.run(app)).await,
            Self::Versions(command) => app.stoppable(command.run(app)).await,
            Self::Schema(command) => app.stoppable(command.run(app)).await,
            Self::Lock(command) => app.stoppable(command.run(app)).await,
            Self::Pull(command) => app.stoppable(command.run(app)).await,
            Self::Images(command) => command.run(app).await,
            Self::Hub(command) => command.run(app).await,
            Self::Agent(command) => command.run(app).await,
            Self::Push(command) => app.stoppable(command.run(app)).await,
            Self::Cluster(command) => app.stoppable(command.run(app)).await,
            Self::Rollout(command) => app.stoppable(command.run(app)).await,
            Self::Sandbox(command) => app.stoppable(command.run(app)).await,
            Self::Completions(command) => command.run(),
            Self::Tools(command) => app.stoppable(command.run(app)).await,
        }
    }
}

//! One file a command.

mod apply;
mod check;
mod delete;
mod graph;
mod history;
mod plan;
mod render;
mod rollback;
mod sandbox;
mod status;
mod tools;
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
    /// Apply an earlier revision of an add-on again
    Rollback(rollback::Rollback),
    /// Remove add-ons from a cluster, dependants first
    Delete(delete::Delete),
    /// Keep a throwaway cluster for further commands
    #[command(subcommand)]
    Sandbox(sandbox::Sandbox),
    /// Manage the programs that Fitout runs
    #[command(subcommand)]
    Tools(tools::Tools),
}

impl Command {
    pub(crate) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        match self {
            Self::Apply(command) => command.run(app).await,
            Self::Plan(command) => command.run(app).await,
            Self::History(command) => app.stoppable(command.run(app)).await,
            Self::Rollback(command) => command.run(app).await,
            Self::Check(command) => command.run(app).await,
            Self::Render(command) => command.run(app).await,
            Self::Graph(command) => command.run(app).await,
            Self::Status(command) => command.run(app).await,
            Self::Why(command) => app.stoppable(command.run(app)).await,
            Self::Delete(command) => command.run(app).await,
            Self::Sandbox(command) => app.stoppable(command.run(app)).await,
            Self::Tools(command) => app.stoppable(command.run(app)).await,
        }
    }
}

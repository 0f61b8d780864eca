use anyhow::Context;
use clap::Subcommand;
use fitout_sandbox::{Options, kept};

use crate::Exit;
use crate::app::App;
use crate::output::{print, say};

#[derive(Subcommand)]
pub(crate) enum Sandbox {
    /// Start a sandbox that stays until `sandbox down`
    Up {
        /// Keep its nodes NotReady until a network plugin runs, as on a new cluster
        #[arg(long)]
        bare: bool,
    },
    /// Print the shell line that points fitout and kubectl at it
    Env,
    /// Stop it and delete its state
    Down,
    /// The process that `up` leaves running.
    #[command(hide = true)]
    Serve {
        #[arg(long)]
        bare: bool,
    },
}

impl Sandbox {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        match self {
            Self::Up { bare } => {
                let mut daemon = std::process::Command::new(std::env::current_exe()?);
                daemon.args(["sandbox", "serve"]).args(bare.then_some("--bare"));
                app.display.phase("Starting a sandbox");
                let up = kept::up(daemon, &app.toolbox, &app.display.downloads()).await?;
                app.display.finish();
                anyhow::ensure!(
                    !(bare && up.was_running),
                    "a sandbox is running already; for a bare one, first run `fitout sandbox down`"
                );
                let state = if up.was_running { "was running already" } else { "is up" };
                say(&format!("The sandbox {state}. To use it:\n  eval \"$(fitout sandbox env)\""));
            }
            Self::Env => {
                let running =
                    kept::find(&app.toolbox)?.context("no sandbox is running; `fitout sandbox up` starts one")?;
                print(&format!("export KUBECONFIG={}\n", shlex::try_quote(&running.kubeconfig.to_string_lossy())?))?;
            }
            Self::Down => {
                say(if kept::down(&app.toolbox).await? { "The sandbox is gone." } else { "No sandbox was running." })
            }
            Self::Serve { bare } => kept::serve(&app.toolbox, Options { bare, ..Options::default() }).await?,
        }
        Ok(Exit::Done)
    }
}

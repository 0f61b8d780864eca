use clap::{Args, Subcommand};
use fitout_core::addon::{AddonName, Timeout};
use fitout_core::diagnostic::Diagnostic;
use fitout_core::fleet::{Order, Phase};
use fitout_core::survey::Standing;
use fitout_engine::Error;
use fitout_hub::api::Kind;
use fitout_hub::client::Hub;

use crate::Exit;
use crate::app::App;
use crate::options::{Format, Namespace, Output};
use crate::output::{self, print, print_json, printable, say};

#[derive(Args)]
pub(crate) struct Rollout {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    namespace: Namespace,
}

#[derive(Subcommand)]
enum Action {
    /// Show how far each change has spread
    Status {
        /// Only this add-on, with its stages
        name: Option<AddonName>,
        /// Go on until no rollout is under way, and exit with 1 if one has stopped short
        #[arg(short, long)]
        watch: bool,
        #[command(flatten)]
        output: Output,
    },
    /// Give no further cluster its turn
    Pause {
        name: AddonName,
        #[command(flatten)]
        output: Output,
    },
    /// Lift a pause; or else go on without the clusters that hold it up, or try what was rolled back again
    Resume(Instruction),
    /// Take back the rollout that is under way, or else the last one
    Undo(Instruction),
}

#[derive(Args)]
struct Instruction {
    name: AddonName,
    /// How long to wait for the hub to acknowledge it
    #[arg(long, value_name = "DURATION", default_value = "1m")]
    timeout: Timeout,
    #[command(flatten)]
    output: Output,
}

impl Rollout {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        let hub = app.hub(&self.namespace).await?;
        match self.action {
            Action::Status { name, watch, output } => {
                status(&hub, name.as_ref().map(AddonName::as_str), watch, output.output).await
            }
            Action::Pause { name, output } => {
                let before = hub.pause(name.as_str()).await?;
                say(&match before.is_paused {
                    true => format!("The rollout of {name} was already paused."),
                    false => {
                        format!("Paused {name}: clusters that have begun will finish, and no other gets a change.")
                    }
                });
                if output.output == Format::Json {
                    print_json(&output::rollouts::json(&[Standing { is_paused: true, ..before }]))?;
                }
                Ok(Exit::Done)
            }
            Action::Resume(instruction) => instruction.give(&hub, Order::Resume).await,
            Action::Undo(instruction) => instruction.give(&hub, Order::Undo).await,
        }
    }
}

async fn status(hub: &Hub, name: Option<&str>, watch: bool, format: Format) -> anyhow::Result<Exit> {
    let mut standings = match name {
        Some(name) => vec![hub.standing(name).await?],
        None => hub.read(&[Kind::Addon]).await?.standings(None),
    };
    let (mut follower, mut last) = (hub.follow(&[Kind::Addon]), None);
    loop {
        let now = output::rollouts::json(&standings);
        match format {
            _ if last.as_ref() == Some(&now) => {}
            Format::Json if watch => print(&format!("{now}\n"))?,
            Format::Json => print_json(&now)?,
            Format::Text if standings.is_empty() => say(&format!("The hub has no such Addon in {}.", hub.namespace)),
            Format::Text => {
                let gap = if last.is_some() { "\n" } else { "" };
                print(&format!("{gap}{}", output::rollouts::text(&standings, name.is_some())))?
            }
        }
        last = Some(now);
        let phases = || standings.iter().map(Standing::phase);
        if !watch || phases().all(|phase| phase != Phase::Progressing) {
            return Ok(if !watch || phases().all(|phase| phase == Phase::Complete) {
                Exit::Done
            } else {
                Exit::Failed
            });
        }
        standings = follower.next().await?.standings(name);
    }
}

impl Instruction {
    async fn give(self, hub: &Hub, order: Order) -> anyhow::Result<Exit> {
        let (name, Timeout(patience)) = (&self.name, self.timeout);
        let failed = |message: String, hint: &str| Error::Unavailable(vec![Diagnostic::new(message).hint(hint)]);
        let before = hub.standing(name.as_str()).await?;
        let Ok(answer) = tokio::time::timeout(patience, hub.order(&before, order)).await else {
            let hint = "it stands, and is carried out once a hub runs and the Addon is valid and not suspended";
            return Err(failed(format!("the hub has not acknowledged the order in {}", self.timeout), hint).into());
        };
        let Some(after) = answer? else {
            say(&format!("{name} has left its clusters, and its Addon is gone."));
            return Ok(Exit::Done);
        };
        if self.output.output == Format::Json {
            print_json(&output::rollouts::json(std::slice::from_ref(&after)))?;
        }
        let (was, is) = (before.status.rollout.phase, after.status.rollout.phase);
        let what = match (order, was, is) {
            (Order::Undo, Phase::RolledBack, Phase::RolledBack) => format!("{name} was already rolled back"),
            (Order::Undo, _, Phase::RolledBack) => format!("Undid the rollout of {name}"),
            (Order::Undo, ..) => {
                let hint = "a first install is taken back by deleting the Addon, or by `enabled: false`";
                return Err(failed(format!("{name} has no earlier revision to return to"), hint).into());
            }
            (Order::Resume, _, Phase::Paused | Phase::RolledBack) if before.is_paused => {
                format!("Lifted the pause of {name}, but it takes another `resume` to go on")
            }
            (Order::Resume, ..) if before.is_paused => format!("Lifted the pause of {name}"),
            (Order::Resume, Phase::RolledBack, _) => format!("Trying the rollout of {name} again"),
            (Order::Resume, Phase::Paused, _) => format!("Resumed {name}, without the clusters that held it up"),
            (Order::Resume, ..) => format!("The rollout of {name} was not stopped"),
        };
        let message = &after.status.rollout.message;
        say(&printable(&format!("{what}. It is now {is:?}{}{message}.", if message.is_empty() { "" } else { ": " })));
        Ok(Exit::Done)
    }
}

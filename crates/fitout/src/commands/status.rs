use std::io::{ErrorKind, Write};

use clap::Args;
use console::Term;
use fitout_core::addon::AddonName;
use fitout_core::removal::not_installed;
use fitout_core::survey::{Row, Survey, has_pair};
use fitout_engine::{Error, Pace, Session, StatusWatch};
use serde_json::{Value, json};

use crate::Exit;
use crate::app::App;
use crate::options::{Format, OnHub, Output};
use crate::output::{self, print, print_json};

/// Between two looks, so that a burst of changes is printed once.
const PAUSE: std::time::Duration = std::time::Duration::from_millis(200);

#[derive(Args)]
pub(crate) struct Status {
    /// Only these add-ons
    #[arg(value_name = "NAME")]
    names: Vec<AddonName>,
    /// Only add-ons with this tag; can be repeated, and all must match
    #[arg(long, value_name = "KEY[=VALUE]")]
    tag: Vec<String>,
    /// Go on, and print it again whenever it changes; JSON then takes one line each time
    #[arg(short, long)]
    watch: bool,
    #[command(flatten)]
    on_hub: OnHub,
    /// Only this Cluster of the hub; it implies --hub
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    #[command(flatten)]
    output: Output,
}

impl Status {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        let until_stopped = |result: anyhow::Result<Exit>| match result {
            Err(error) if self.watch && matches!(error.downcast_ref(), Some(Error::Interrupted)) => Ok(Exit::Done),
            result => result,
        };
        if self.on_hub.is_given() || self.cluster.is_some() {
            return until_stopped(app.stoppable(self.across_hub(app)).await);
        }
        let session = app.session().await?;
        if self.watch {
            return until_stopped(app.stoppable(self.follow(&session)).await);
        }
        let all = fitout_engine::survey(&app.stoppable(fitout_engine::status(&session)).await?);
        self.names.iter().try_for_each(|name| find(&all, name).map(drop))?;
        let shown = self.shown(&all);
        match self.output.output {
            Format::Json => print_json(&json!({"addons": shown}))?,
            Format::Text if shown.is_empty() && !all.rows.is_empty() => output::say("No add-on has these tags."),
            Format::Text if shown.is_empty() => {
                output::say(&format!("No add-ons are installed on {}.", session.context()))
            }
            Format::Text if self.names.is_empty() => print(&output::status::text(&shown))?,
            Format::Text => print(&(output::status::text(&shown) + &output::status::particulars(&shown)))?,
        }
        Ok(Exit::Done)
    }

    fn shown<'a>(&self, all: &'a Survey) -> Vec<&'a Row> {
        let is_named = |row: &Row| self.names.is_empty() || self.names.contains(&row.name);
        let rows = all.rows.iter().map(|row| &**row);
        rows.filter(|row| is_named(row) && self.tag.iter().all(|tag| has_pair(&row.tags, tag))).collect()
    }

    async fn follow(&self, session: &Session) -> anyhow::Result<Exit> {
        let (mut watch, mut last) = (StatusWatch::new(session, Pace::ForPeople).await?, Value::Null);
        while self.refresh(&mut last, &fitout_engine::survey(&watch.next().await?), output::status::text)? {}
        Ok(Exit::Done)
    }

    async fn across_hub(&self, app: &App) -> anyhow::Result<Exit> {
        let (hub, cluster) = (app.hub(&self.on_hub.namespace).await?, self.cluster.as_deref());
        let mut survey = hub.survey(cluster, &self.names).await?;
        if self.watch {
            let (mut follower, mut last) = (hub.follow_fleet(), Value::Null);
            while self.refresh(&mut last, &survey, output::fleet::text)? {
                tokio::time::sleep(PAUSE).await;
                survey = follower.next().await?.survey(cluster);
            }
            return Ok(Exit::Done);
        }
        let shown = self.shown(&survey);
        match self.output.output {
            Format::Json => print_json(&json!({"addons": shown}))?,
            Format::Text if shown.is_empty() => {
                output::say(&format!("The hub has no such add-ons in {}.", hub.namespace))
            }
            Format::Text => print(&output::fleet::text(&shown))?,
        }
        Ok(Exit::Done)
    }

    /// Prints it again if it has changed. Returns whether anybody still reads.
    fn refresh(&self, last: &mut Value, all: &Survey, text: fn(&[&Row]) -> String) -> std::io::Result<bool> {
        let (mut screen, shown) = (Term::stdout(), self.shown(all));
        let told = |row: &&Row| Row { timing: None, objects: Vec::new(), history: Vec::new(), ..(*row).clone() };
        let now = match self.output.output {
            Format::Json => json!({"addons": shown}),
            Format::Text => json!(shown.iter().map(told).collect::<Vec<_>>()),
        };
        let text = match self.output.output {
            _ if now == *last => return Ok(true),
            Format::Json => format!("{now}\n"),
            Format::Text if screen.is_term() => {
                screen.clear_screen()?;
                output::status::screenful(shown, text, screen.size())
            }
            Format::Text => format!("{:.0}\n{}\n", jiff::Timestamp::now(), text(&shown)),
        };
        *last = now;
        match screen.write_all(text.as_bytes()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
            written => written.map(|()| true),
        }
    }
}

pub(super) fn find<'a>(all: &'a Survey, name: &AddonName) -> Result<&'a Row, Error> {
    all.row(name, None).ok_or_else(|| not_installed(name, all.rows.iter().map(|row| &row.name)).into())
}

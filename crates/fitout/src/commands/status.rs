use std::collections::BTreeMap;
use std::io::{ErrorKind, Write};

use clap::Args;
use console::Term;
use fitout_core::addon::{AddonName, Tags};
use fitout_core::removal::not_installed;
use fitout_engine::{AddonStatus, Error, Pace, Session, StatusWatch};
use fitout_hub::client::Survey;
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
        let all = app.stoppable(fitout_engine::status(&session)).await?;
        self.names.iter().try_for_each(|name| find(&all, name).map(drop))?;
        let shown = self.shown(&all);
        match self.output.output {
            Format::Json => print_json(&as_json(&shown))?,
            Format::Text if shown.is_empty() && !all.is_empty() => output::say("No add-on has these tags."),
            Format::Text if shown.is_empty() => {
                output::say(&format!("No add-ons are installed on {}.", session.context()))
            }
            Format::Text if self.names.is_empty() => print(&output::status::text(&shown))?,
            Format::Text => print(&(output::status::text(&shown) + &output::status::particulars(&shown)))?,
        }
        Ok(Exit::Done)
    }

    fn shown<'a>(&self, all: &'a BTreeMap<AddonName, AddonStatus>) -> Vec<&'a AddonStatus> {
        all.values().filter(|it| self.shows(it.state.name(), &it.state.tags)).collect()
    }

    fn shows(&self, name: &AddonName, tags: &Tags) -> bool {
        // A key may itself hold `=`.
        let has = |tag: &String| tags.iter().any(|(key, value)| key == tag || format!("{key}={value}") == *tag);
        (self.names.is_empty() || self.names.contains(name)) && self.tag.iter().all(has)
    }

    async fn follow(&self, session: &Session) -> anyhow::Result<Exit> {
        let (mut watch, mut last) = (StatusWatch::new(session, Pace::ForPeople).await?, Value::Null);
        loop {
            let all = watch.next().await?;
            let shown = self.shown(&all);
            let text = |size| match size {
                Some(size) => output::status::screenful(shown.clone(), size),
                None => output::status::text(&shown),
            };
            if !self.refresh(&mut last, as_json(&shown), text)? {
                return Ok(Exit::Done);
            }
        }
    }

    async fn across_hub(&self, app: &App) -> anyhow::Result<Exit> {
        let (hub, cluster) = (app.hub(&self.on_hub.namespace).await?, self.cluster.as_deref());
        let mut survey = hub.survey(cluster, &self.names).await?;
        let (mut follower, mut last) = (hub.follow(&Survey::KINDS), Value::Null);
        loop {
            let shown: Vec<_> = survey.rows.iter().filter(|row| self.shows(&row.name, &row.status.tags)).collect();
            let now =
                json!({"addons": Value::from_iter(shown.iter().map(|row| output::fleet::json(row, &hub.namespace)))});
            if !self.watch {
                match self.output.output {
                    Format::Json => print_json(&now)?,
                    Format::Text if shown.is_empty() => {
                        output::say(&format!("The hub has no such add-ons in {}.", hub.namespace))
                    }
                    Format::Text => print(&output::fleet::text(&shown))?,
                }
                return Ok(Exit::Done);
            }
            let text = |size| match size {
                Some(size) => output::fleet::screenful(shown, size),
                None => output::fleet::text(&shown),
            };
            if !self.refresh(&mut last, now, text)? {
                return Ok(Exit::Done);
            }
            tokio::time::sleep(PAUSE).await;
            survey = Survey::of(follower.next().await?, cluster);
        }
    }

    /// Prints it again if it has changed. `text` is told a terminal's size. Returns whether anybody still reads.
    fn refresh(
        &self,
        last: &mut Value,
        now: Value,
        text: impl FnOnce(Option<(u16, u16)>) -> String,
    ) -> std::io::Result<bool> {
        let mut screen = Term::stdout();
        let text = match self.output.output {
            _ if now == *last => return Ok(true),
            Format::Json => format!("{now}\n"),
            Format::Text if screen.is_term() => {
                screen.clear_screen()?;
                text(Some(screen.size()))
            }
            Format::Text => format!("{:.0}\n{}\n", jiff::Timestamp::now(), text(None)),
        };
        *last = now;
        match screen.write_all(text.as_bytes()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
            written => written.map(|()| true),
        }
    }
}

fn as_json(addons: &[&AddonStatus]) -> Value {
    json!({"addons": addons.iter().copied().map(output::status::json).collect::<Vec<_>>()})
}

pub(super) fn find<'a>(all: &'a BTreeMap<AddonName, AddonStatus>, name: &AddonName) -> Result<&'a AddonStatus, Error> {
    all.get(name).ok_or_else(|| not_installed(name, all.keys()).into())
}

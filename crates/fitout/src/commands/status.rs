use std::collections::BTreeMap;
use std::io::{ErrorKind, Write};

use clap::Args;
use console::Term;
use fitout_core::addon::AddonName;
use fitout_core::record::State;
use fitout_core::removal::not_installed;
use fitout_engine::{AddonStatus, Error, Session, StatusWatch};
use serde_json::{Value, json};

use crate::Exit;
use crate::app::App;
use crate::options::{Format, Output};
use crate::output::{self, print, print_json};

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
    output: Output,
}

impl Status {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        let session = app.session().await?;
        if self.watch {
            return match app.stoppable(self.follow(&session)).await {
                Err(error) if matches!(error.downcast_ref(), Some(Error::Interrupted)) => Ok(Exit::Done),
                result => result,
            };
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
        let is_named = |state: &State| self.names.is_empty() || self.names.contains(state.name());
        // A key may itself hold `=`.
        let has = |state: &State, tag: &String| {
            state.tags.iter().any(|(key, value)| key == tag || format!("{key}={value}") == *tag)
        };
        all.values().filter(|it| is_named(&it.state) && self.tag.iter().all(|tag| has(&it.state, tag))).collect()
    }

    async fn follow(&self, session: &Session) -> anyhow::Result<Exit> {
        let (mut watch, mut last, mut screen) =
            (StatusWatch::new(session, std::time::Duration::from_millis(200)).await?, Value::Null, Term::stdout());
        loop {
            let all = watch.next().await?;
            let shown = self.shown(&all);
            let now = as_json(&shown);
            if now == last {
                continue;
            }
            let text = match self.output.output {
                Format::Json => format!("{now}\n"),
                Format::Text if screen.is_term() => {
                    screen.clear_screen()?;
                    output::status::screenful(shown, screen.size())
                }
                Format::Text => format!("{:.0}\n{}\n", jiff::Timestamp::now(), output::status::text(&shown)),
            };
            match screen.write_all(text.as_bytes()) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(Exit::Done),
                written => written?,
            }
            last = now;
        }
    }
}

fn as_json(addons: &[&AddonStatus]) -> Value {
    json!({"addons": addons.iter().copied().map(output::status::json).collect::<Vec<_>>()})
}

pub(super) fn find<'a>(all: &'a BTreeMap<AddonName, AddonStatus>, name: &AddonName) -> Result<&'a AddonStatus, Error> {
    all.get(name).ok_or_else(|| not_installed(name, all.keys()).into())
}

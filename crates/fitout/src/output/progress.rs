//! Shows the engine's events on stderr: as a live tree on a terminal, and as plain lines elsewhere.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use console::{Term, style};
use fitout_core::addon::AddonName;
use fitout_engine::{Activity, Event};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use tokio_util::task::AbortOnDropHandle;

use super::live::{LiveTree, Stage};
use super::{counted, printable, say, seconds, summary};

#[derive(Clone)]
pub(crate) struct Display(Arc<Shared>);

struct Shared {
    bars: MultiProgress,
    started: Instant,
    screen: Mutex<Screen>,
}

#[derive(Default)]
struct Screen {
    /// The spinner of the current phase, or the frame that holds the tree.
    bar: Option<ProgressBar>,
    tree: Option<Arc<Mutex<LiveTree>>>,
    held_back: BTreeMap<AddonName, AbortOnDropHandle<()>>,
    notes: BTreeSet<String>,
}

/// What a log says of an event. Most waits end in a moment, and are no news.
enum Line {
    None,
    Now(String),
    IfItLasts(String),
}

const LASTING: Duration = Duration::from_secs(1);

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn template(text: &str) -> ProgressStyle {
    ProgressStyle::with_template(text).expect("the template is a constant")
}

impl Display {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Shared { bars: MultiProgress::new(), started: Instant::now(), screen: Mutex::default() }))
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.0.started.elapsed()
    }

    pub(crate) fn is_live(&self) -> bool {
        !self.0.bars.is_hidden()
    }

    pub(crate) fn downloads(&self) -> Downloads {
        Downloads { display: self.clone(), bar: Mutex::default() }
    }

    pub(crate) fn phase(&self, text: &str) {
        match self.is_live() {
            true => self.replace_bar(
                ProgressBar::new_spinner()
                    .with_style(template("{spinner:.cyan} {wide_msg}"))
                    .with_message(text.to_owned()),
            ),
            false => self.log(text),
        }
    }

    /// Clears what moves, and leaves the tree as it ended.
    pub(crate) fn finish(&self) {
        let mut screen = locked(&self.0.screen);
        screen.bar.take().inspect(|bar| bar.finish_and_clear());
        if let Some(tree) = screen.tree.take() {
            say(&locked(&tree).whole());
        }
    }

    fn replace_bar(&self, bar: ProgressBar) {
        self.finish();
        let bar = self.0.bars.add(bar);
        bar.enable_steady_tick(Duration::from_millis(100));
        locked(&self.0.screen).bar = Some(bar);
    }

    fn log(&self, text: &str) {
        say(&format!("{:>7}  {}", seconds(self.elapsed()), printable(text)));
    }

    pub(crate) fn show(&self, event: Event) {
        match event {
            Event::Preparing { addons } if self.is_live() => {
                self.phase(&format!("Fetching and rendering {}", counted(addons, "add-on")))
            }
            Event::Preparing { .. } | Event::Rendering(_) => {}
            Event::Locked { holder } => {
                self.phase(&printable(&format!("Waiting for the lock, which is held by {holder}")))
            }
            Event::Note { addon, text } => self.note(addon.map_or(text.clone(), |addon| format!("{addon}: {text}"))),
            Event::Began(graph) if self.is_live() => {
                let tree = Arc::new(Mutex::new(LiveTree::new(&graph)));
                let drawn = tree.clone();
                let draw = move |_: &indicatif::ProgressState, out: &mut dyn std::fmt::Write| {
                    let (height, width) = Term::stderr().size();
                    let _ = out.write_str(&locked(&drawn).frame(height.into(), width.into()));
                };
                self.replace_bar(ProgressBar::no_length().with_style(template("{tree}").with_key("tree", draw)));
                locked(&self.0.screen).tree = Some(tree);
            }
            Event::Began(_) => {}
            Event::Waiting { addon, needs } => {
                let mut needs: Vec<_> = needs.iter().map(ToString::to_string).collect();
                needs.dedup();
                let needs = needs.join(", ");
                self.update(&addon, Line::Now(format!("waiting for {needs}")), |stage| *stage = Stage::Waiting(needs));
            }
            Event::Started(addon) => {
                let working = Stage::Working { since: Instant::now(), on: "checking".to_owned() };
                self.update(&addon, Line::Now("started".to_owned()), |stage| *stage = working);
            }
            Event::Progress { addon, activity } => {
                let line = match &activity {
                    Activity::Awaiting { reasons, .. } if reasons.is_empty() => Line::None,
                    Activity::Applying(_) | Activity::Deleting(_) => Line::None,
                    Activity::Awaiting { trouble: None, .. } => Line::IfItLasts(activity.to_string()),
                    _ => Line::Now(activity.to_string()),
                };
                self.update(&addon, line, |stage| {
                    if let Stage::Working { on, .. } = stage {
                        *on = match &activity {
                            // The line may be cut short, so what matters stands first.
                            Activity::Awaiting { trouble: Some(trouble), .. } => format!("{trouble}! {activity}"),
                            _ => activity.to_string(),
                        };
                    }
                });
            }
            Event::Ended(report) => self.update(&report.name.clone(), Line::Now(summary::outcome(&report)), |stage| {
                *stage = Stage::Ended(report)
            }),
        }
    }

    /// A run that waited for the lock plans again, and would say the same again.
    fn note(&self, text: String) {
        let mut screen = locked(&self.0.screen);
        if !screen.notes.contains(&text) {
            self.0.bars.suspend(|| say(&format!("{} {}", style("note:").for_stderr().yellow(), printable(&text))));
            screen.notes.insert(text);
        }
    }

    fn update(&self, addon: &AddonName, line: Line, change: impl FnOnce(&mut Stage)) {
        let mut screen = locked(&self.0.screen);
        if let Some(tree) = &screen.tree {
            locked(tree).stages.get_mut(addon).map(change);
            return;
        }
        screen.held_back.remove(addon);
        match line {
            Line::None => {}
            Line::Now(text) => self.log(&format!("{addon}: {text}")),
            Line::IfItLasts(text) => {
                let (display, text) = (self.clone(), format!("{addon}: {text}"));
                let later = tokio::spawn(async move {
                    tokio::time::sleep(LASTING).await;
                    display.log(&text);
                });
                screen.held_back.insert(addon.clone(), AbortOnDropHandle::new(later));
            }
        }
    }
}

/// The progress of one tool's download after another.
pub(crate) struct Downloads {
    display: Display,
    bar: Mutex<Option<ProgressBar>>,
}

impl fitout_sandbox::Progress for Downloads {
    fn start(&self, package: &str, total_bytes: Option<u64>) {
        if !self.display.is_live() {
            self.display.log(&format!("Downloading {package}"));
        }
        let style = template("Downloading {msg} {wide_bar:.cyan} {bytes}/{total_bytes}");
        let bar = total_bytes.map_or_else(ProgressBar::no_length, ProgressBar::new).with_style(style);
        *locked(&self.bar) = Some(self.display.0.bars.add(bar.with_message(package.to_owned())));
    }

    fn advance(&self, bytes: u64) {
        locked(&self.bar).as_ref().inspect(|bar| bar.inc(bytes));
    }

    fn finish(&self) {
        locked(&self.bar).take().inspect(|bar| bar.finish_and_clear());
    }
}

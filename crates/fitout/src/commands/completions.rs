use clap::{Args, CommandFactory};
use clap_complete::Shell;

use crate::output::print;
use crate::{Arguments, Exit};

#[derive(Args)]
#[command(after_help = "For example, in ~/.bashrc: source <(fitout completions bash)")]
pub(crate) struct Completions {
    /// The shell to print them for
    shell: Shell,
}

impl Completions {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "fitout", &mut script);
        print(&String::from_utf8(script)?)?;
        Ok(Exit::Done)
    }
}

//! Where a report goes. It is opened first, so that a wrong path is found before any work is done.

use std::io::{Seek, Write};
use std::path::Path;

use fitout_core::diagnostic::{Diagnostic, Place};
use fitout_core::survey::Survey;
use fitout_engine::Error;
use fitout_web::{Problem, Run};
use fs_err::File;
use jiff::Timestamp;

use crate::output::{print, printable, say};

/// With no file, it is standard output.
pub(crate) struct ReportFile(Option<File>);

impl ReportFile {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        if path == Path::new("-") {
            return Ok(Self(None));
        }
        let refusal = |message: String| {
            let place = Place::file(path.to_string_lossy());
            Diagnostic::new(message).at(place).hint("name a file that can be written, such as report.html")
        };
        // With its own value forgotten, the flag would take the add-ons' file.
        if path
            .extension()
            .is_some_and(|it| ["yaml", "yml", "json", "lock"].iter().any(|own| it.eq_ignore_ascii_case(own)))
        {
            return Err(refusal("a report is HTML, and must not overwrite an input file".to_owned()).into());
        }
        let open = || {
            path.parent().map(fs_err::create_dir_all).transpose()?;
            let mut file = File::create(path)?;
            if file.metadata()?.is_file() {
                // If this process is killed, an earlier run's report must not pass for its own.
                let problem = Problem::new("The command did not get to write this report.", "run `fitout report`");
                file.write_all(fitout_web::report("no cluster", &Err(problem), None, Timestamp::now()).as_bytes())?;
                file.rewind()?;
            }
            std::io::Result::Ok(file)
        };
        Ok(Self(Some(open().map_err(|error| refusal(format!("the report cannot be written: {error}")))?)))
    }

    pub(crate) fn write(self, title: &str, survey: &Result<Survey, Problem>, run: Option<&Run>) -> std::io::Result<()> {
        let html = fitout_web::report(title, survey, run, Timestamp::now());
        let Some(mut file) = self.0 else { return print(&html) };
        file.write_all(html.as_bytes())?;
        if file.metadata()?.is_file() {
            let length = file.stream_position()?;
            file.set_len(length)?;
        }
        say(&printable(&format!("Wrote the report to {}.", file.path().display())));
        Ok(())
    }
}

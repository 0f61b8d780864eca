use clap::Args;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::import::Imported;
use fitout_core::import::konvoy::{self, Options, Provider};
use fitout_engine::Error;

use super::files::Paths;

#[derive(Args)]
pub(super) struct Konvoy {
    #[command(flatten)]
    paths: Paths,
    /// Whose defaults apply, in place of the provider in cluster.yaml: aws, azure, docker, gcp, none or vsphere
    #[arg(long, value_name = "NAME")]
    provider: Option<Provider>,
    /// The Helm repository for charts that name none
    #[arg(long, value_name = "URL")]
    default_repo: Option<String>,
}

impl Konvoy {
    pub(super) fn import(self) -> Result<Imported, Error> {
        if self.default_repo.as_ref().is_some_and(|url| url.split('/').nth(2).is_some_and(|host| host.contains('@'))) {
            let problem = Diagnostic::new("the URL of --default-repo has a login, which would be written to a file");
            return Err(problem.hint("leave it out, and log in with Helm's own means").into());
        }
        let options = Options { provider: self.provider, default_repo: self.default_repo };
        konvoy::import(&self.paths.read()?, &options).map_err(Error::Invalid)
    }
}

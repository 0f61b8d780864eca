//! Checkouts of git repositories, kept in the cache without their history.

mod program;
mod request;
mod tenant;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fitout_core::diagnostic::did_you_mean;
use fitout_core::paths::is_local_repository;
use fitout_core::source;

use self::program::{Failure, Git};
use self::request::Request;
pub(crate) use self::request::is_full_commit;
use crate::Network;
use crate::cache::Cache;
use crate::error::{FetchError, Problem, Result};
use crate::location::{Bounds, Location};
use crate::logins::Logins;
use crate::tasks::{Once, blocking};

pub(crate) struct Checkouts {
    cache: Cache,
    logins: Arc<Logins>,
    network: Network,
    done: Once<Request, Checkout>,
}

#[derive(Clone)]
pub(crate) struct Checkout {
    pub(crate) top: Location,
    /// In full.
    pub(crate) commit: String,
}

/// What a branch or tag points at.
struct Tip {
    full_name: String,
    commit: String,
}

impl Checkouts {
    pub(crate) fn new(cache: Cache, logins: Arc<Logins>, network: Network) -> Self {
        Self { cache, logins, network, done: Once::default() }
    }

    /// The repository's files at the wanted ref.
    pub(crate) async fn get(&self, git: &source::Git, base: &Path, ca_bundle: Option<&str>) -> Result<Checkout> {
        if self.logins.tenant().is_some() && is_local_repository(&git.url) {
            return Err(Problem::LocalRepository { url: git.url.escape_debug().to_string() }.into());
        }
        let request = Request::new(git, base, ca_bundle)?;
        let work = async {
            let (tree, commit) = self.check_out(&request).await.map_err(|error| self.advise(error))?;
            Ok(Checkout { top: Location::confined(&tree, request.to_string(), Bounds::Repository)?, commit })
        };
        self.done.get(request.clone(), Box::pin(work)).await
    }

    fn advise(&self, error: FetchError) -> FetchError {
        let Problem::Refused { url, reason, advice } = error.problem() else { return error };
        Problem::Refused { url: url.clone(), reason: reason.clone(), advice: self.logins.advice(advice) }.into()
    }

    async fn check_out(&self, request: &Request) -> Result<(PathBuf, String)> {
        let fixed = match self.cache.recall(request.abbreviation_pin()).await {
            Some(commit) => Some(commit),
            None => request.is_full_commit().then(|| request.reference.to_lowercase()),
        };
        if let Some(found) = self.cached(request, fixed).await {
            return Ok(found);
        }
        if self.network == Network::Offline && !is_local_repository(&request.url) {
            let found = self.cached(request, self.cache.recall(request.tip_pin()).await).await;
            return found.ok_or_else(|| Problem::NotPulled { what: request.to_string() }.into());
        }

        let git = Git::init(&self.logins, self.cache.scratch()?, request, self.network).await?;
        let (commit, pin) = match resolve(&git, request).await? {
            Some(tip) => {
                if let Some((tree, commit)) = self.cached(request, Some(tip.commit)).await {
                    self.cache.remember(request.tip_pin(), &commit).await?;
                    return Ok((tree, commit));
                }
                // The branch may have moved since it was listed.
                (fetch_tip(&git, request, &tip.full_name).await?, request.tip_pin())
            }
            None => (fetch_commit(&git, request).await?, request.abbreviation_pin()),
        };
        git.run(&["checkout", "--quiet", "--force", "--detach", &commit, "--"]).await?;
        let (cache, tree_pin) = (self.cache.clone(), request.pin(&commit));
        let tree = blocking(move || cache.store_tree(&git.work_tree(), &tree_pin)).await?;
        self.cache.remember(pin, &commit).await?;
        Ok((tree, commit))
    }

    async fn cached(&self, request: &Request, commit: Option<String>) -> Option<(PathBuf, String)> {
        let commit = commit?;
        Some((self.cache.pinned_tree(request.pin(&commit)).await?, commit))
    }
}

/// Looks the ref up on the remote. `None` if it can only be a commit.
async fn resolve(git: &Git, request: &Request) -> Result<Option<Tip>> {
    let Request { url, reference, .. } = request;
    if request.is_full_commit() {
        return Ok(None);
    }
    let (listing, candidates) = if reference == "HEAD" || reference.starts_with("refs/") {
        (git.run(&["ls-remote", "--", url, reference, &format!("{reference}^{{}}")]).await?, vec![reference.clone()])
    } else {
        // Asking for these alone spares us a forge's many thousands of pull request refs.
        let listing = git.run(&["ls-remote", "--heads", "--tags", "--", url]).await?;
        (listing, vec![format!("refs/tags/{reference}"), format!("refs/heads/{reference}")])
    };
    // An annotated tag is listed again with `^{}` and its commit, which replaces the first entry.
    let tips: BTreeMap<_, _> = listing
        .lines()
        .filter_map(|line| line.split_once('\t'))
        .map(|(id, name)| (name.trim_end_matches("^{}"), id))
        .collect();
    let tip =
        candidates.into_iter().find_map(|name| Some(Tip { commit: (*tips.get(&*name)?).to_owned(), full_name: name }));
    if tip.is_none() && !request.may_be_commit() {
        let names = tips.keys().filter_map(|name| name.splitn(3, '/').nth(2));
        return Err(no_such_ref(request, did_you_mean(reference, names)));
    }
    Ok(tip)
}

async fn fetch_tip(git: &Git, request: &Request, name: &str) -> Result<String> {
    match git.run(&["fetch", "--quiet", "--no-tags", "--depth=1", "--", &request.url, name]).await {
        // A repository served as plain files has no shallow fetch.
        Err(failure) if failure.mentions(&["shallow"]) => {
            git.run(&["fetch", "--quiet", "--no-tags", "--", &request.url, name]).await?
        }
        outcome => outcome?,
    };
    commit_of(git, request, "FETCH_HEAD").await
}

async fn fetch_commit(git: &Git, request: &Request) -> Result<String> {
    if request.is_full_commit() {
        match git.run(&["fetch", "--quiet", "--no-tags", "--depth=1", "--", &request.url, &request.reference]).await {
            Err(failure)
                if failure.mentions(&["shallow", "not our ref", "unadvertised", "couldn't find remote ref"]) => {}
            Err(failure) => return Err(failure.into()),
            Ok(_) => return commit_of(git, request, &request.reference).await,
        }
    }
    // An abbreviation, or a server that hands out only its tips: search the whole history.
    let (branches, tags) = ("+refs/heads/*:refs/fetched/heads/*", "+refs/tags/*:refs/fetched/tags/*");
    git.run(&["fetch", "--quiet", "--no-tags", "--", &request.url, branches, tags]).await?;
    commit_of(git, request, &request.reference).await
}

async fn commit_of(git: &Git, request: &Request, name: &str) -> Result<String> {
    match git.run(&["rev-parse", "--verify", "--quiet", &format!("{name}^{{commit}}")]).await {
        Ok(commit) => Ok(commit.trim().to_owned()),
        Err(Failure::Exited { .. }) => Err(no_such_ref(request, None)),
        Err(failure) => Err(failure.into()),
    }
}

fn no_such_ref(request: &Request, suggestion: Option<String>) -> FetchError {
    Problem::NoSuchRef { url: request.shown.clone(), reference: request.reference.clone(), suggestion }.into()
}

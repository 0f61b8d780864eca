//! A list of objects that a watch keeps current from the moment somebody waits on it.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use fitout_core::object::ObjectId;
use futures::{AsyncBufReadExt, TryStreamExt};
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::retry::PATIENCE;
use super::{Backoff, Call, Cluster, ClusterError, Live, View, check_size, decode};

/// A connection can die without a sign, and only the end of its watch shows that.
const WATCH_SECONDS: u64 = 60;
/// A watch that lasts this long has worked.
const STEADY: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct Query {
    collection: String,
    view: View,
    labels: String,
    fields: String,
}

impl Query {
    pub(crate) fn new(collection: String, view: View) -> Self {
        Self { collection, view, labels: String::new(), fields: String::new() }
    }

    pub(crate) fn labels(self, selector: impl Into<String>) -> Self {
        Self { labels: selector.into(), ..self }
    }

    pub(crate) fn field(self, field: &str, value: &str) -> Self {
        let value = value.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
        Self { fields: format!("{field}={value}"), ..self }
    }

    fn call(&self, as_metadata: fn(Call) -> Call) -> Call {
        let call =
            Call::get(&self.collection).query("labelSelector", &self.labels).query("fieldSelector", &self.fields);
        if self.view == View::Metadata { as_metadata(call) } else { call }
    }

    pub(crate) async fn list(&self, cluster: &Cluster) -> Result<Listing, ClusterError> {
        #[derive(Deserialize)]
        struct Page<'a> {
            metadata: Paging,
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Paging {
            resource_version: String,
            r#continue: String,
        }
        let first = self.call(|call| {
            call.accept("application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json")
        });
        // A CRD can be a thousand times the size of another object.
        let first = first.query("limit", if self.collection.ends_with("definitions") { "40" } else { "500" });
        let mut listing = Listing::empty();
        let (mut next, mut backoff) = (String::new(), Backoff::default());
        loop {
            let body = match cluster.send(first.clone().query("continue", &next)).await {
                // The version that the earlier pages came from has been compacted away.
                Err(ClusterError::Expired(_)) if !next.is_empty() && !backoff.is_spent() => {
                    (listing, next) = (Listing::empty(), String::new());
                    backoff.pause().await;
                    continue;
                }
                body => body?,
            };
            let page: Page = decode(&body)?;
            for item in page.items.into_iter().flatten() {
                listing.insert(Live::parse(item.get().as_bytes(), self.view)?);
            }
            (listing.version, next) = (page.metadata.resource_version, page.metadata.r#continue);
            if next.is_empty() {
                return Ok(listing);
            }
        }
    }

    /// Lists a kind that is known to exist, though not every API server may have heard of it yet.
    async fn list_known(&self, cluster: &Cluster) -> Result<Listing, ClusterError> {
        let mut backoff = Backoff::default();
        loop {
            match self.list(cluster).await {
                Err(ClusterError::NotFound(_)) if !backoff.is_spent() => backoff.pause().await,
                result => return result,
            }
        }
    }
}

type Key = (Option<String>, String);

pub(crate) struct Listing {
    objects: BTreeMap<Key, Live>,
    /// The last state of each managed object that the watch saw deleted.
    deleted: BTreeMap<Key, Live>,
    began: Instant,
    version: String,
    /// Why it cannot be kept current.
    failure: Option<ClusterError>,
}

fn key_of(live: &Live) -> Key {
    (live.identity().namespace.clone(), live.identity().name.clone())
}

impl Listing {
    fn empty() -> Self {
        let (objects, deleted) = Default::default();
        Self { objects, deleted, began: Instant::now(), version: String::new(), failure: None }
    }

    fn insert(&mut self, live: Live) {
        self.objects.insert(key_of(&live), live);
    }

    pub(crate) fn get(&self, id: &ObjectId) -> Option<&Live> {
        self.objects.get(&(id.namespace.clone(), id.name.clone()))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Live> {
        self.objects.values()
    }

    /// The latest known state of an object that was `seen` before, and whether it still exists.
    pub(crate) fn follow<'a>(&'a self, seen: &'a Live) -> (&'a Live, bool) {
        let is_same = |live: &&Live| live.identity().uid == seen.identity().uid;
        let key = key_of(seen);
        match (self.objects.get(&key).filter(is_same), self.deleted.get(&key).filter(is_same)) {
            (Some(live), _) if live.identity().generation >= seen.identity().generation => (live, true),
            (Some(_), _) => (seen, true),
            (None, Some(last)) => (last, false),
            (None, None) => (seen, self.began <= seen.seen_at()),
        }
    }
}

pub(crate) struct Store {
    cluster: Cluster,
    query: Query,
    listing: watch::Sender<Listing>,
    watcher: OnceLock<AbortOnDropHandle<()>>,
}

impl Store {
    pub(crate) async fn open(cluster: &Cluster, query: Query) -> Result<Arc<Self>, ClusterError> {
        Ok(Self::of(cluster, query.list(cluster).await?, query))
    }

    /// As `open`, for a kind that discovery lists.
    pub(super) async fn open_known(cluster: &Cluster, query: Query) -> Result<Arc<Self>, ClusterError> {
        Ok(Self::of(cluster, query.list_known(cluster).await?, query))
    }

    fn of(cluster: &Cluster, listing: Listing, query: Query) -> Arc<Self> {
        let listing = watch::Sender::new(listing);
        Arc::new(Self { cluster: cluster.clone(), query, listing, watcher: OnceLock::new() })
    }

    pub(crate) fn read<T>(&self, look: impl FnOnce(&Listing) -> T) -> T {
        look(&self.listing.borrow())
    }

    /// Starts the watch, which lasts as long as the store.
    pub(crate) fn subscribe(&self) -> watch::Receiver<Listing> {
        let start = || keep_current(self.cluster.clone(), self.query.clone(), self.listing.clone());
        self.watcher.get_or_init(|| AbortOnDropHandle::new(tokio::spawn(start())));
        self.listing.subscribe()
    }

    pub(crate) fn check(&self) -> Result<(), ClusterError> {
        self.read(|listing| listing.failure.clone()).map_or(Ok(()), Err)
    }

    /// Waits until `look` finds something.
    pub(crate) async fn until<T>(&self, mut look: impl FnMut(&Listing) -> Option<T>) -> Result<T, ClusterError> {
        if let Some(found) = self.read(&mut look) {
            return Ok(found);
        }
        let mut changes = self.subscribe();
        loop {
            if let Some(found) = look(&changes.borrow_and_update()) {
                return Ok(found);
            }
            self.check()?;
            let _ = changes.changed().await;
        }
    }
}

async fn keep_current(cluster: Cluster, query: Query, listing: watch::Sender<Listing>) {
    let (mut backoff, mut refusals) = (Backoff::default(), Backoff::default());
    let fail = |error| listing.send_modify(|listing| listing.failure = Some(error));
    loop {
        cluster.await_return(Instant::now() + PATIENCE).await;
        let (opened, version) = (Instant::now(), listing.borrow().version.clone());
        let limit = Duration::from_secs(WATCH_SECONDS + 10);
        let ending = timeout(limit, follow(&cluster, &query, &listing)).await;
        match ending.unwrap_or_else(|_| Err(cluster.unreachable("a watch fell silent"))) {
            Ok(()) if opened.elapsed() > STEADY => {
                (backoff, refusals) = Default::default();
                continue;
            }
            Ok(()) if listing.borrow().version != version => {
                backoff.pause().await;
                continue;
            }
            // It closed with nothing to say, and the next may too. Only a list is sure to bring the news.
            Ok(()) => backoff.pause().await,
            Err(error @ ClusterError::Unauthenticated(_)) => return fail(error),
            Err(error @ ClusterError::Forbidden(_)) if refusals.is_spent() => return fail(error),
            // A permission that this run has just granted takes a moment to count.
            Err(ClusterError::Forbidden(_)) => refusals.pause().await,
            Err(error) => backoff.pause_at_least(error.retry_after()).await,
        }
        let replace = |fresh| {
            listing.send_modify(|old| *old = Listing { deleted: std::mem::take(&mut old.deleted), ..fresh });
        };
        loop {
            match query.list_known(&cluster).await {
                Ok(fresh) => break replace(fresh),
                // The kind itself is gone, and so are its objects.
                Err(ClusterError::NotFound(_)) => replace(Listing::empty()),
                Err(error @ ClusterError::Unauthenticated(_)) => return fail(error),
                // Those who wait now hear why. For those who come later, the next list may succeed.
                Err(error) => fail(error),
            }
            backoff.pause().await;
        }
    }
}

/// Applies events until the server ends the watch.
async fn follow(cluster: &Cluster, query: &Query, listing: &watch::Sender<Listing>) -> Result<(), ClusterError> {
    #[derive(Deserialize)]
    struct Event<'a> {
        r#type: &'a str,
        #[serde(borrow)]
        object: &'a RawValue,
    }
    let call = query
        .call(Call::metadata_only)
        .query("watch", "true")
        .query("allowWatchBookmarks", "true")
        .query("timeoutSeconds", &WATCH_SECONDS.to_string())
        .query("resourceVersion", &listing.borrow().version);
    let mut unfinished = 0;
    let body = cluster.open(&call).await?.into_data_stream().map_err(std::io::Error::other).and_then(move |chunk| {
        unfinished = if chunk.contains(&b'\n') { 0 } else { unfinished + chunk.len() };
        std::future::ready(check_size(unfinished).map(|()| chunk).map_err(std::io::Error::other))
    });
    let mut lines = std::pin::pin!(body.into_async_read().lines());
    while let Ok(Some(line)) = lines.try_next().await {
        let event: Event = decode(line.as_bytes())?;
        if event.r#type == "ERROR" {
            return Err(ClusterError::Expired("the watch cannot go on".to_owned()));
        }
        let live = Live::parse(event.object.get().as_bytes(), query.view)?;
        listing.send_if_modified(|listing| {
            listing.version.clone_from(&live.identity().resource_version);
            match event.r#type {
                "BOOKMARK" => return false,
                "DELETED" => {
                    listing.objects.remove(&key_of(&live));
                    listing.deleted.extend((!query.labels.is_empty()).then(|| (key_of(&live), live)));
                }
                _ => listing.insert(live),
            }
            true
        });
    }
    Ok(())
}

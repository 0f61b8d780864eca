//! The agents' image in the newest image manifest of the hub's own namespace.

use std::time::Duration;

use fitout_core::config::images::Image;
use fitout_core::fleet::{AGENT_IMAGE_KEY, manifest_release};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use tokio::sync::watch;

use crate::Error;
use crate::hub::Hub;

/// A passing error must not fall back on the next best, which would be rolled out.
pub(super) async fn find(hub: &Hub) -> Option<Image> {
    loop {
        match look(hub).await {
            Ok(image) => return image,
            Err(error) => tracing::warn!(%error, "an image manifest cannot be read, which is tried again"),
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// Never returns.
pub(super) async fn follow(hub: &Hub, image: watch::Sender<Option<Image>>) {
    let mut changes = hub.config_maps.subscribe();
    loop {
        let found = find(hub).await;
        image.send_if_modified(|known| std::mem::replace(known, found) != *known);
        while changes.recv().await.is_ok_and(|it| it.namespace != hub.options.namespace) {}
    }
}

async fn look(hub: &Hub) -> Result<Option<Image>, Error> {
    let all = hub.config_maps.within(&hub.options.namespace).into_iter();
    let mut manifests: Vec<_> = all.filter_map(|(name, it)| Some((manifest_release(&it.labels)?, name))).collect();
    manifests.sort_by(|a, b| b.0.cmp(&a.0));
    let api = Api::<ConfigMap>::namespaced(hub.client.clone(), &hub.options.namespace);
    for (_, name) in manifests {
        let text = api.get_opt(&name).await?.and_then(|it| it.data?.remove(AGENT_IMAGE_KEY)).unwrap_or_default();
        match text.trim().parse() {
            Ok(image) => return Ok(Some(image)),
            Err(_) if text.trim().is_empty() => {}
            Err(error) => tracing::warn!(name, %error, "an image manifest is passed over"),
        }
    }
    Ok(None)
}

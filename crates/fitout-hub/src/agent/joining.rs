//! Coming by a token, and keeping it fresh. Saving one ends the conversation, which begins again with it.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ObjectMeta, PostParams};
use tokio::time::{Instant, sleep};

use super::local::{Identity, LocalStore};
use super::uplink::{Uplink, is_refusal, promptly};
use crate::mail::{self, BODY, JOIN, Request, WELCOME};
use crate::worker::CREDENTIAL_LIFETIME;
use crate::{Error, api};

const LOOK: Duration = Duration::from_secs(1);
/// It asks anew this often, since another may have asked in its place.
const REMINDER: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_secs(5);

pub(super) async fn join(uplink: &Uplink, local: &LocalStore, identity: &Identity) {
    tracing::info!(cluster = identity.cluster, fingerprint = identity.fingerprint().as_str(), "asking to join");
    loop {
        match ask(uplink, local, identity).await {
            Ok(true) => return,
            Ok(false) => {}
            Err(error) if is_refusal(&error) => {
                tracing::error!("the invitation has expired or was revoked; `fitout agent install` brings a new one");
                sleep(REMINDER).await;
            }
            Err(error) => {
                tracing::warn!(%error, "the hub cannot be asked, which is tried again");
                sleep(RETRY).await;
            }
        }
    }
}

/// Returns whether it was accepted.
async fn ask(uplink: &Uplink, local: &LocalStore, identity: &Identity) -> Result<bool, Error> {
    let (secrets, request) = (uplink.api::<Secret>(), Request::new(&identity.key, &identity.id));
    let secret = Secret {
        metadata: ObjectMeta { name: Some(JOIN.to_owned()), ..ObjectMeta::default() },
        data: Some([(BODY.to_owned(), mail::pack(&request)?)].into()),
        ..Secret::default()
    };
    promptly(async { Ok(secrets.replace(JOIN, &PostParams::default(), &secret).await?) }).await?;
    let asked_at = Instant::now();
    while asked_at.elapsed() < REMINDER {
        sleep(LOOK).await;
        let welcome = promptly(async { Ok(secrets.get_opt(WELCOME).await?) }).await?;
        if let Some(token) = welcome.and_then(|it| request.open(&mail::body_of(it.data)?)) {
            tracing::info!("the hub has accepted this agent");
            local.save(&identity.with_token(token, Timestamp::UNIX_EPOCH)).await?;
            return Ok(true);
        }
    }
    Ok(false)
}

/// After a fifth of the token's life, which leaves the rest for an outage.
pub(super) async fn renew(uplink: &Uplink, local: &LocalStore, identity: &Identity, renew_at: Timestamp) {
    // By the wall clock, which goes on while a machine sleeps.
    while let Ok(left) = Duration::try_from(Timestamp::now().duration_until(renew_at)) {
        sleep(left.min(REMINDER)).await;
    }
    loop {
        let attempt = async {
            let token = promptly(api::token(
                &uplink.client,
                &uplink.mailbox,
                &mail::account(&identity.fingerprint()),
                CREDENTIAL_LIFETIME,
            ))
            .await?;
            let renew_at = Timestamp::now().saturating_add(token.lifetime / 5).unwrap_or(token.expires_at);
            tracing::info!(expires_at = %token.expires_at, "it has a new token");
            local.save(&identity.with_token(token.text, renew_at)).await
        };
        match attempt.await {
            Ok(()) => return,
            Err(error) => tracing::warn!(%error, "its token cannot be renewed, which is tried again"),
        }
        sleep(RETRY).await;
    }
}

//! Deleting an add-on in EKS.

use fitout_core::eks::{self, Fault, Managed};
use fitout_core::record::Status;

use super::patience::{Caller, Pauses};
use crate::worker::{Failure, Worker};

/// With `preserve`, what it installed goes on running, and nobody manages it.
pub(crate) async fn remove(worker: &Worker, managed: &Managed, preserve: bool) -> Result<(), Failure> {
    let api = worker.session.eks(Some(&managed.location)).await?.api;
    let caller = Caller { worker, id: eks::id(&managed.name) };
    let (mut has_sent, mut pauses) = (false, Pauses::default());
    while let Some(live) = caller.ask(|| api.addon(&managed.name)).await? {
        if !managed.is_of(&live) {
            worker.note(format!("{} stays, since it is not the one that Fitout had", caller.id));
            break;
        }
        worker.obstruct(&caller.id, live.trouble().into_iter().next());
        match live.status {
            Status::DeleteFailed if has_sent => return Err(Failure(live.trouble())),
            Status::Deleting if preserve && !has_sent => {
                worker.note(format!(
                    "{} was being deleted already, and its objects stay only if that preserves them",
                    caller.id
                ));
                has_sent = true;
            }
            Status::Deleting => {}
            _ if has_sent => {}
            _ => match caller.send(|| api.delete(&managed.name, preserve)).await? {
                Ok(()) => has_sent = true,
                Err(error) if matches!(error.fault, Fault::InUse | Fault::Untimely) => {
                    worker.obstruct(&caller.id, Some(error.issue()));
                }
                Err(error) => return Err(error.into()),
            },
        }
        pauses.pause().await;
    }
    worker.obstruct(&caller.id, None);
    worker.tally().deleted += usize::from(has_sent && !preserve);
    Ok(())
}

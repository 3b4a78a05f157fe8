//! The API's way in to the loop, which starts after the server does.

use std::sync::{Arc, Mutex};

use tokio::sync::SetOnce;
use tonic::Status;

use crate::api::Handle;
use crate::dev::Automatic;
use crate::mutex::lock;

/// The default is that of a command with no loop.
#[derive(Clone, Default)]
pub struct Steering(Option<Arc<SetOnce<Attached>>>);

struct Attached {
    handle: Handle,
    /// Only the API changes these.
    automatic: Mutex<Automatic>,
}

impl Steering {
    pub(super) fn for_loop() -> Self {
        Self(Some(Arc::default()))
    }

    pub fn attach(&self, handle: &Handle, automatic: Automatic) {
        if let Some(attached) = &self.0 {
            let _ = attached.set(Attached {
                handle: handle.clone(),
                automatic: Mutex::new(automatic),
            });
        }
    }

    pub(super) fn automatic(&self) -> Automatic {
        let attached = self.0.as_ref().and_then(|it| it.get());
        attached.map_or(Automatic::ALL, |it| *lock(&it.automatic))
    }

    pub(super) async fn release(&self, kinds: Automatic) -> Result<(), Status> {
        let released = self.attached().await?.handle.release(kinds).await;
        released.map_err(|error| Status::unavailable(error.to_string()))
    }

    pub(super) async fn switch(
        &self,
        which: fn(&mut Automatic) -> &mut bool,
        enabled: bool,
    ) -> Result<(), Status> {
        let attached = self.attached().await?;
        // The lock keeps two clients' changes in order.
        let mut automatic = lock(&attached.automatic);
        if std::mem::replace(which(&mut automatic), enabled) == enabled {
            return Err(Status::already_exists(format!("it is {enabled} already")));
        }
        attached.handle.set_automatic(*automatic);
        Ok(())
    }

    async fn attached(&self) -> Result<&Attached, Status> {
        match &self.0 {
            Some(attached) => Ok(attached.wait().await),
            None => Err(Status::failed_precondition(
                "only `dev` and `debug` hold work back",
            )),
        }
    }
}

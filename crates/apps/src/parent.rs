//! What a worker hears from the process that started it, and what it answers.

use std::sync::mpsc::{Receiver, Sender};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::worker_pool::Reply;
use crate::{Error, pipe};

pub(crate) struct Parent {
    pub(crate) orders: Receiver<Vec<u8>>,
    pub(crate) events: Sender<Option<Reply>>,
}

impl Parent {
    pub(crate) fn order<T: DeserializeOwned>(&self) -> Result<T, Error> {
        pipe::decode(&self.orders.recv().map_err(|_| Error::Unexpected("no more orders"))?)
    }

    pub(crate) fn reply(&self, value: &impl Serialize) -> Result<(), Error> {
        // With nobody to hear it, the process is ending.
        let _ = self.events.send(Some(Ok(pipe::encode(value)?)));
        Ok(())
    }
}

//! Gives the recorder of events. kube's keeps each event for six minutes, to count its repeats, and looks at all that it
//! keeps whenever it publishes another. So it is replaced before a burst makes it slow and large, and a repeat after that
//! is a new Event.

use std::sync::Mutex;

use kube::{
    Client,
    runtime::events::{Recorder, Reporter},
};

use crate::controller::lock;

const EVENTS_EACH: usize = 1000;

pub(crate) struct Recorders {
    client: Client,
    reporter: Reporter,
    /// With how many events it has been given.
    current: Mutex<(Recorder, usize)>,
}

impl Recorders {
    pub fn new(client: Client, reporter: Reporter) -> Self {
        Self { current: Mutex::new((Recorder::new(client.clone(), reporter.clone()), 0)), client, reporter }
    }

    pub fn for_one_event(&self) -> Recorder {
        let mut current = lock(&self.current);
        if current.1 == EVENTS_EACH {
            *current = (Recorder::new(self.client.clone(), self.reporter.clone()), 0);
        }
        current.1 += 1;
        current.0.clone()
    }
}

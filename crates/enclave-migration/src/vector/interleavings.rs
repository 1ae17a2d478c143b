//! The same source on `loom`'s atomics and locks, which tries every order of their steps.

#[allow(clippy::duplicate_mod, reason = "it is compiled again over another `sync`")]
#[path = "page_vector.rs"]
mod page_vector;

use loom::cell::Cell;
use loom::{sync, thread};

use self::page_vector::PageVector;
use crate::pages::Pages;

const FROM_SOURCE: u8 = 1;
const FROM_APPLICATION: u8 = 2;

/// loom fails any use of a cell that is not ordered after the last change of it.
fn heap() -> sync::Arc<(PageVector, [Cell<u8>; 2])> {
    sync::Arc::new((PageVector::new(1), [Cell::new(0), Cell::new(0)]))
}

#[test]
fn a_push_and_a_fault_race_and_the_application_sees_no_zeros_and_loses_no_write() {
    loom::model(|| {
        let heap = heap();
        let installers = [0b11, 0b01].map(|mask| {
            let heap = heap.clone();
            thread::spawn(move || {
                let fill = |own: Pages| {
                    for place in own.places() {
                        heap.1[place].set(FROM_SOURCE);
                    }
                    Ok::<_, ()>(())
                };
                heap.0.install(Pages { span: 0, mask }, fill).unwrap().count()
            })
        });
        assert!(heap.0.missing(Pages::one(0)).is_empty() || heap.0.wait(Pages::one(0)));
        assert_eq!(heap.1[0].replace(FROM_APPLICATION), FROM_SOURCE);
        assert_eq!(
            installers.into_iter().map(|installer| installer.join().unwrap()).sum::<u64>(),
            2
        );
        assert_eq!([heap.1[0].get(), heap.1[1].get()], [FROM_APPLICATION, FROM_SOURCE]);
    });
}

#[test]
fn a_page_that_does_not_verify_is_not_published_and_can_come_again_and_abandoning_wakes_the_rest() {
    loom::model(|| {
        let heap = heap();
        let own_heap = heap.clone();
        let waiter = thread::spawn(move || [0, 1].map(|page| own_heap.0.wait(Pages::one(page))));
        assert!(heap.0.install(Pages::one(0), |_| Err(())).is_err());
        assert_eq!(heap.0.install(Pages::one(0), |_| Ok::<_, ()>(())), Ok(Pages::one(0)));
        heap.0.abandon();
        assert_eq!(waiter.join().unwrap(), [true, false]);
    });
}

//! A plain heap, which an application uses as slices.

use enclave_migration::{Enclave, Error, Method, Options, Tracker};

use crate::{App, PAGE, World, app, config, text, ways};

fn plain_app(content: &[u8]) -> App {
    Enclave::launch(config().plain(), |heap| {
        let region = heap.allocate(content.len() as u64)?;
        heap.with_slice_mut(region, |bytes| bytes.copy_from_slice(content)).map(|()| region)
    })
    .unwrap()
}

#[test]
fn a_slice_has_its_bytes_while_the_heap_arrives() {
    let world = World::new();
    let content = text(0, 300 * PAGE);
    for (method, tracker) in
        ways().into_iter().filter(|way| matches!(way.0, Method::StopAndCopy | Method::PostCopy))
    {
        let scene = world.scene(Options::new().tracker(tracker).prefetch(false));
        let hold =
            if method == Method::PostCopy { Some(scene.proxy.hold_the_push()) } else { None };
        let (departure, moved, arrival) = scene.begin(&plain_app(&content), method);
        let call = moved.enter().unwrap();
        let region = *call.globals();
        let touched = 200 * PAGE as usize;
        let old = call.with_slice_mut(region, |bytes| std::mem::replace(&mut bytes[touched], 0));
        assert_eq!(old.unwrap(), content[touched]);
        if tracker == Tracker::Fault {
            assert_eq!(arrival.stats().network_faults, 1);
            assert!(arrival.stats().pages_done <= 1);
        }
        drop(hold);
        assert!(arrival.wait().is_ok());
        assert!(departure.wait().into_result().is_ok());
        let changed = call.with_slice(region, |bytes| {
            Vec::from_iter((0..bytes.len()).filter(|at| bytes[*at] != content[*at]))
        });
        assert_eq!(changed.unwrap(), [touched]);
    }
}

#[test]
fn lent_bytes_cannot_be_written_or_freed_beside_their_slice() {
    let enclave = plain_app(b"text");
    let call = enclave.enter().unwrap();
    let region = *call.globals();
    let other = call.allocate(4).unwrap();
    let is_lent = |result: Result<(), Error>| matches!(result, Err(Error::Lent));
    let while_read = |_: &[u8]| {
        call.with_slice(region, |_| ()).and(call.with_slice_mut(other, |_| ())).unwrap();
        [call.write(region, 0, b"x"), call.free(region), call.with_slice_mut(region, |_| ())]
            .map(is_lent)
    };
    assert_eq!(call.with_slice(region, while_read).unwrap(), [true; 3]);
    assert!(call.with_slice_mut(region, |_| is_lent(call.read(region, 0, &mut [0]))).unwrap());
    call.free(region).unwrap();

    let in_trees = app(b"text");
    let call = in_trees.enter().unwrap();
    assert!(matches!(call.with_slice(*call.globals(), |_| ()), Err(Error::Config(_))));
}

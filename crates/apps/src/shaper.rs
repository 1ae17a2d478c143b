//! A relay on loopback that makes it a slower, longer link. All its connections share the bandwidth.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use crate::worker_pool::ANY_PORT;

/// The most bytes that are relayed at a time. No connection waits for longer than one piece of another.
const PIECE_BYTES: usize = 32 << 10;
/// The most pieces in flight on one connection, like a window of 64 MiB.
const MAX_PIECES: usize = 2048;
/// How much of an oversleep is made up for by sending sooner.
const BURST: Duration = Duration::from_micros(500);

pub(crate) struct Shaper {
    address: SocketAddr,
    is_stopped: Arc<AtomicBool>,
}

/// One direction of the emulated link.
struct Wire {
    bits_per_second: Option<u64>,
    delay: Duration,
    free_at: Mutex<Instant>,
}

impl Shaper {
    pub(crate) fn start(
        target: SocketAddr,
        bits_per_second: Option<u64>,
        delay: Duration,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind(ANY_PORT)?;
        let shaper = Self { address: listener.local_addr()?, is_stopped: Arc::default() };
        let [out, back] = [(); 2]
            .map(|()| Arc::new(Wire { bits_per_second, delay, free_at: Instant::now().into() }));
        let is_stopped = shaper.is_stopped.clone();
        thread::Builder::new().spawn(move || -> io::Result<()> {
            for near in listener.incoming().take_while(|_| !is_stopped.load(Ordering::SeqCst)) {
                let near = near?;
                let far = TcpStream::connect(target)?;
                out.clone().carry(near.try_clone()?, far.try_clone()?)?;
                back.clone().carry(far, near)?;
            }
            Ok(())
        })?;
        Ok(shaper)
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Shaper {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        // Only a caller wakes its thread.
        let _ = TcpStream::connect(self.address);
    }
}

impl Wire {
    fn carry(self: Arc<Self>, mut from: TcpStream, mut to: TcpStream) -> io::Result<()> {
        let (sender, in_flight) = mpsc::sync_channel(MAX_PIECES);
        to.set_nodelay(true)?;
        thread::Builder::new().spawn(move || {
            let mut piece = vec![0; PIECE_BYTES];
            while let Ok(bytes @ 1..) = from.read(&mut piece)
                && sender.send((self.transmit(bytes) + self.delay, piece[..bytes].to_vec())).is_ok()
            {
            }
        })?;
        thread::Builder::new().spawn(move || {
            let _ = in_flight.into_iter().try_for_each(|(due, piece)| {
                sleep_until(due);
                to.write_all(&piece)
            });
            to.shutdown(Shutdown::Write)
        })?;
        Ok(())
    }

    /// Waits until `bytes` have gone onto the wire.
    fn transmit(&self, bytes: usize) -> Instant {
        if let Some(rate) = self.bits_per_second {
            let mut free_at = self.free_at.lock().unwrap_or_else(PoisonError::into_inner);
            let earliest = Instant::now()
                .checked_sub(BURST)
                .map_or(*free_at, |burst_start| burst_start.max(*free_at));
            let gone_at = earliest + Duration::from_secs_f64(8.0 * bytes as f64 / rate as f64);
            *free_at = gone_at;
            drop(free_at);
            sleep_until(gone_at);
        }
        Instant::now()
    }
}

fn sleep_until(time: Instant) {
    thread::sleep(time.saturating_duration_since(Instant::now()));
}

//! What the real service and the SDK do, and no emulator shows.

mod beside_the_sdk;
mod nothing_destroyed;
mod replies;
mod sizes;
mod stream_routes;

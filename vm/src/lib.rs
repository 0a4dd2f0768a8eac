//! Patchpoint.

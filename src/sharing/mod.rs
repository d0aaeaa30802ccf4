//! Moving entries between caches.

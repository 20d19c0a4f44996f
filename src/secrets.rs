//! Recognises secrets, and masks them in whatever leaves the state folder.

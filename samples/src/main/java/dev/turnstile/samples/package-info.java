/** Scenarios that show Turnstile at work. Each checks its outcome in the database. */
@NullMarked
package dev.turnstile.samples;

import org.jspecify.annotations.NullMarked;

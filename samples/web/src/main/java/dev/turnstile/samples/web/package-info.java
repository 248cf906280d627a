/** A ticket desk whose instances share one database. */
@NullMarked
package dev.turnstile.samples.web;

import org.jspecify.annotations.NullMarked;

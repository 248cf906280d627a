/** The database schema. */
@NullMarked
package dev.turnstile.migrations;

import org.jspecify.annotations.NullMarked;

// Package home finds a user's engine: its folders, its settings and its socket.
package home

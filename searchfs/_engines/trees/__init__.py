"""The engine for decision trees and their forests."""

"""Exact trees and forests: the grower, the packed format, prediction and the estimators."""

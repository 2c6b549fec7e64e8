"""The worst pair among near points."""

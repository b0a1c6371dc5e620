<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-fiberstudio-project">
    <comment>FiberStudio project</comment>
    <icon name="fiberstudio"/>
    <glob pattern="*.fiberproj"/>
  </mime-type>
  <mime-type type="application/x-microscope-volume">
    <comment>Microscope volume</comment>
    <glob pattern="*.ims"/>
    <glob pattern="*.czi"/>
    <glob pattern="*.lif"/>
    <glob pattern="*.lsm"/>
    <glob pattern="*.nd2"/>
    <glob pattern="*.lof"/>
    <glob pattern="*.xlef"/>
    <glob pattern="*.oib"/>
    <glob pattern="*.oif"/>
    <glob pattern="*.dv"/>
  </mime-type>
</mime-info>
